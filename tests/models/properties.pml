/*
 * What every ring promises, and the bookkeeping by which the models judge it. No writer or reader
 * decides anything by these variables. Events are numbered from 1, and a record's cells all hold
 * its event's number.
 */

/* One is chosen at the start. Only in `clocks` does time pass, and there the ring never fills. */
mtype = { discard, overwrite, snapshot, clocks };
mtype scenario;
#define overwrites (scenario == overwrite || scenario == snapshot)

inline choose_scenario() {
#ifdef SCENARIO
  scenario = SCENARIO
#else
  if
  :: scenario = discard
  :: scenario = overwrite
  :: scenario = snapshot
  :: scenario = clocks
  fi
#endif
}

bool none_torn = true;
bool none_twice = true;
bool times_in_order = true; /* and each is read as it was written */
bool all_counted = true;    /* recorded + lost = emitted */
bool no_wedge = true;

/* A failure names the property. */
inline require(property, condition) {
  property = (condition);
  assert(property)
}

#define EVENTS 8
#define bit_of(event) (1 << (event))
#define NOWHERE 255

byte place[EVENTS] = NOWHERE; /* the position of its record */
byte time_of[EVENTS];
byte dropped;  /* how many the writers gave up */
byte recorded; /* a set of events */
byte in_gap;   /* a set of events: those where the trace shows a lost packet */
byte reported_lost;
byte last_time;

hidden byte each;
hidden byte missing;

inline deliver(first_cell, last_cell, position, time) {
  require(none_twice, !(recorded & bit_of(first_cell)));
  require(none_torn, first_cell == last_cell && place[first_cell] == position);
  require(times_in_order, time >= last_time && time == time_of[first_cell]);
  recorded = recorded | bit_of(first_cell);
  last_time = time
}

inline report_gap(from, to) {
  for (each : 1 .. EVENTS - 1) {
    if
    :: place[each] >= from && place[each] < to -> in_gap = in_gap | bit_of(each)
    :: else
    fi
  }
  skip
}

/*
 * After a stop the ring is empty, and each event is in the trace, in a gap that the trace shows,
 * or in the loss count.
 */
inline check_end() {
  d_step {
    require(no_wedge, tail == head);
    missing = dropped;
    for (each : 1 .. EVENTS - 1) {
      missing = missing + (place[each] != NOWHERE && !((recorded | in_gap) & bit_of(each)))
    }
    require(all_counted, missing == reported_lost)
  }
}
