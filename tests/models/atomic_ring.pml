/*
 * One CPU's atomic ring: Writer::write_atomic in lib/ring/writer.h, and
 * lib/ring/atomic_reader.cpp.
 *
 * A frame is three cells, the seal, the claim and the record, and may wrap around. The checksum is
 * ideal: it holds if all three are of one event. The reader may give up on a frame at any time, so
 * a writer may wake a lap later and write over newer frames. At any moment all writers may be
 * killed; one that is killed alone is one that does not run until then.
 */

#include "properties.pml"

#define FRAME 3
#define SUBBUFFER 4
#define RING 8
#define LATEST 2
#define UNKNOWN 255
#define cell(position) data[(position) % RING]

/* Shared. `head` and `count` are one word, and a claim's cell stands for place[] and number[]. */
byte head, count, tail, lost;
byte data[RING];
byte number[EVENTS];

byte clock;
bool killed;

inline read_clock() {
  atomic {
    do :: scenario == clocks && clock < LATEST -> clock++ :: break od;
    now_ = clock
  }
}

proctype writer(byte event; byte last) provided (!killed) {
  byte seen_tail, claim, now_;
  do
  :: event <= last ->
     seen_tail = (overwrites -> 0 : tail);
     claim = head;
     if
     :: !overwrites && claim - seen_tail > RING - FRAME ->
        if
        :: tail == seen_tail -> d_step { lost++; dropped++; event++ }
        :: else
        fi
     :: else ->
        read_clock();
        if
        :: d_step {
             head == claim;
             head = claim + FRAME;
             place[event] = claim;
             number[event] = count;
             time_of[event] = now_;
             count++;
             seen_tail = 0
           }
           cell(claim + 1) = event;
           cell(claim + 2) = event;
           d_step { cell(claim) = event; event++ }
        :: else
        fi
     fi;
     d_step { seen_tail = 0; claim = 0; now_ = 0 }
  :: else -> break
  od
}

/* The reader's own. */
byte end, end_count, next_count, position, seal, claimant, record;

#define is_overwritten (overwrites && head - tail > RING)
#define is_claimed (seal != 0 && place[claimant] == position && position + FRAME <= end)
#ifdef NO_CHECKSUM
#define is_whole (is_claimed && seal == claimant)
#else
#define is_whole (is_claimed && seal == claimant && record == claimant)
#endif

inline copy_frame() {
  seal = cell(position);
  claimant = cell(position + 1);
  record = (is_claimed -> cell(position + 2) : 0)
}

inline forget_frame() { seal = 0; claimant = 0; record = 0 }

inline count_missing(up_to) {
  reported_lost = reported_lost + (next_count == UNKNOWN -> 0 : up_to - next_count);
  next_count = up_to
}

/* Until the next whole frame, what is passed over belongs to the packets that were reported lost. */
inline move_tail() {
  if
  :: next_count == UNKNOWN -> report_gap(tail, position)
  :: else
  fi;
  tail = position
}

/* Frames that were given up before this are not counted one by one either. */
inline skip_overwritten() {
  position = tail + (head - tail - RING + SUBBUFFER - 1) / SUBBUFFER * SUBBUFFER;
  position = (position < end -> position : end);
  for (each : 1 .. EVENTS - 1) {
    if
    :: place[each] < tail && next_count != UNKNOWN && number[each] >= next_count ->
       in_gap = in_gap | bit_of(each)
    :: else
    fi
  }
  next_count = UNKNOWN;
  move_tail()
}

inline find_frame() {
  do
  :: position == end -> break
  :: else ->
     d_step { copy_frame() }
     if
     :: is_whole -> break
     :: d_step { !is_whole; position++; forget_frame() }
     fi
  od;
  atomic {
    forget_frame();
    move_tail();
#ifndef LAST_FRAME_NOT_COUNTED
    if
    :: position == end -> count_missing(end_count)
    :: else
    fi
#endif
  }
}

#ifdef NO_TIMEOUT
#define gives_up false
#else
#define gives_up true
#endif

inline pass(stops) {
  d_step { end = head; end_count = count }
  do
  :: tail == end -> break
  :: d_step { tail != end && is_overwritten; skip_overwritten() }
  :: d_step { tail != end && !is_overwritten; position = tail }
     copy_frame();
     if
     :: d_step {
          is_whole;
          count_missing(number[claimant]);
          next_count++;
          deliver(claimant, record, position, time_of[claimant]);
          tail = position + FRAME;
          forget_frame()
        }
     :: d_step { !is_whole; forget_frame() }
        if
        :: d_step { is_overwritten; skip_overwritten() }
        :: !is_overwritten && (next_count == UNKNOWN || gives_up) -> find_frame()
        :: !is_overwritten && next_count != UNKNOWN && !(stops && gives_up) -> break
        fi
     fi
  od;
  atomic { end = 0; end_count = 0; position = 0 }
}

init {
  atomic {
    choose_scenario();
    scenario != snapshot; /* not modelled for this ring */
    run writer(1, (scenario == clocks -> 1 : 3));
    run writer(4, 4)
  }
  do
  :: pass(false)
  :: break
  od;
  atomic {
    killed = true;
    pass(true);
    reported_lost = reported_lost + lost;
    check_end()
  }
}
