/*
 * A ring of sub-buffers and its reader: lib/ring/subbuffer_reader.cpp and reader_freeze.cpp.
 * A record takes two cells, so a sub-buffer holds two records and its padding.
 * The model that includes this defines whole_below(), which lowers `end` to what is whole.
 */

#define RECORD 2
#define SUBBUFFER 5
#define RING 10
#define PADDING EVENTS
#define subbuffer_of(position) ((position) / SUBBUFFER * SUBBUFFER)
#define index_of(position) ((position) % RING / SUBBUFFER)
#define smaller(a, b) ((a) < (b) -> (a) : (b))

/* A compact header holds the time modulo COMPACT, and an extended one COMPACT + the time. */
#define COMPACT 2
#define header_for(time, is_compact) ((is_compact) -> (time) % COMPACT : COMPACT + (time))
#define time_in(header) \
  ((header) >= COMPACT -> (header) - COMPACT : last_time + ((header) + last_time) % COMPACT)

/* Shared. */
byte head, tail, lost, time_floor;
byte data[RING];
byte headers[RING];  /* belongs to a record's first cell */
byte lost_before[2]; /* in each sub-buffer's header */

/* The reader's own. */
bool is_flush;
byte end, limit, observed_lost;
byte copy[RING], copied_headers[RING], copied_lost;
hidden byte cursor;
hidden byte time;
hidden byte resumed;

#ifdef TRUST_HEAD_TO_THE_CELL
#define is_overwritten(position) (overwrites && head > position + RING)
#else
#define is_overwritten(position) \
  (overwrites && subbuffer_of(head) - subbuffer_of(position) >= RING)
#endif
#define has_full_subbuffer (subbuffer_of(head) != subbuffer_of(tail))

/*
 * Up to the end of the sub-buffer or of the pass. One step is enough: if a slow copy could meet a
 * wrong cell, so does one that is made at that moment.
 */
inline copy_piece(from) {
  limit = smaller(subbuffer_of(from) + SUBBUFFER, end);
  copied_lost = (from % SUBBUFFER == 0 -> lost_before[index_of(from)] : 0);
  for (each : from .. limit - 1) {
    copy[each % RING] = data[each % RING];
    copied_headers[each % RING] = headers[each % RING]
  }
  skip
}

inline walk_copy(from, to) {
  cursor = from;
  do
  :: cursor < to && copy[cursor % RING] == PADDING -> cursor = subbuffer_of(cursor) + SUBBUFFER
  :: cursor < to && copy[cursor % RING] != PADDING ->
     time = time_in(copied_headers[cursor % RING]);
     deliver(copy[cursor % RING], copy[(cursor + 1) % RING], cursor, time);
     cursor = cursor + RECORD
  :: else -> break
  od;
  require(none_torn, cursor == to)
}

/* So that states which differ only in a used copy are one. */
inline forget_copy() {
  for (each : 0 .. RING - 1) {
    copy[each] = 0;
    copied_headers[each] = 0
  }
  limit = 0;
  copied_lost = 0
}

inline skip_overwritten() {
  resumed = smaller(subbuffer_of(head) - RING + SUBBUFFER, subbuffer_of(end + SUBBUFFER - 1));
  report_gap(tail, resumed);
  tail = resumed;
  forget_copy()
}

inline begin_pass(flushes) {
  end = (flushes -> head : subbuffer_of(head));
  is_flush = flushes
}

inline finish_pass() {
  observed_lost = lost;
  whole_below();
  do
  :: d_step { tail < end && is_overwritten(tail); skip_overwritten() }
  :: tail < end && !is_overwritten(tail) ->
     d_step { copy_piece(tail) }
     if
#ifndef TRUST_THE_COPY
     :: d_step { is_overwritten(tail); skip_overwritten() }
#endif
     :: d_step {
#ifndef TRUST_THE_COPY
          !is_overwritten(tail);
#endif
          if
          :: copied_lost > reported_lost && copied_lost <= observed_lost ->
             reported_lost = copied_lost
          :: else
          fi;
          walk_copy(tail, limit);
#ifdef FLUSH_KEEPS_TAIL
          tail = subbuffer_of(limit);
#else
          tail = limit;
#endif
          forget_copy()
        }
     fi
  :: atomic {
       tail >= end;
       reported_lost = (is_flush -> observed_lost : reported_lost);
       observed_lost = 0;
       end = 0;
       is_flush = false;
       break
     }
  od
}

/* Each record is checked against its position, so a walk that succeeds has no gap. */
inline take_snapshot() {
  byte oldest, piece;
  d_step { piece = head; end = head }
  whole_below();
  atomic {
    oldest = (piece <= RING -> 0 : subbuffer_of(piece) + SUBBUFFER - RING);
    end = (end < oldest -> oldest : end);
    piece = oldest
  }
  do
  :: d_step { piece < end; copy_piece(piece) }
     atomic {
#ifndef TRUST_THE_SNAPSHOT
       oldest = (is_overwritten(piece) -> limit : oldest);
#endif
       piece = limit
     }
  :: else -> break
  od;
  atomic { walk_copy(oldest, end) }
}
