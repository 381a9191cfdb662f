/*
 * One CPU's rseq ring: Writer::attempt_rseq in lib/ring/writer.h, and the sleep in
 * consumerd/drain.cpp. The sequences that write a whole event have fewer cases. Some never store
 * `time_floor`, like a writer that is killed just before that.
 *
 * Outside their sections the writers interleave freely, which covers preemption, migration and a
 * signal handler's event. A section aborts at any store if another has begun since. At any moment
 * all writers may be killed; one that is killed alone is one that does not run until then.
 */

#include "properties.pml"
#include "subbuffer_reader.pml"

/* All that lies below `head` is whole. */
inline whole_below() { skip }

#define LATEST 3
#define used (seen_head % SUBBUFFER)

byte clock, time_ceiling;
byte section; /* the event whose section has the CPU */
bool consumer_sleeps;
byte writers = 2;
bool killed;

/* An abort with no other writer changes only the time of the next attempt. */
inline may_abort() {
  if
  :: section == event
  :: section != event || scenario == clocks -> goto again
  fi
}

proctype writer(byte event; byte last) provided (!killed) {
  byte seen_tail, seen_head, seen_lost, time_, header;

attempt:
  seen_tail = (scenario == discard -> tail : 0);
  atomic {
    seen_head = head;
    if
    :: used == 0 && !overwrites && seen_head - seen_tail > RING - SUBBUFFER ->
       seen_head = 0;
       goto drop
    :: else -> seen_tail = 0
    fi;
    if
    :: scenario == clocks
    :: scenario == discard && used == 0 -> goto open_subbuffer
    :: else -> goto begin_section
    fi
  }

  /* Time passes, and this thread's reading of it may lag. */
  atomic {
    do :: clock < LATEST -> clock++ :: break od;
    if :: time_ = clock :: clock > 0 -> time_ = clock - 1 fi
  }
#ifndef NO_CEILING
  time_ = (time_ceiling > time_ -> time_ceiling : time_);
#endif
  header = header_for(time_, used != 0 && time_ >= time_floor && time_ - time_floor < COMPACT);
open_subbuffer:
  seen_lost = lost;

begin_section:
  atomic {
#ifndef NO_HEAD_CHECK
    if :: head != seen_head -> goto again :: else fi;
#endif
    section = event;
    time_ceiling = time_;
#ifdef FLOOR_INSIDE_SECTION
    time_floor = time_;
#endif
    if :: used + RECORD >= SUBBUFFER -> goto pad :: else fi
  }
  atomic {
    may_abort();
    if :: used == 0 -> lost_before[index_of(seen_head)] = seen_lost :: else fi;
    data[seen_head % RING] = event;
    headers[seen_head % RING] = header
  }
  atomic { may_abort(); data[seen_head % RING + 1] = event }
  atomic {
    may_abort();
    head = seen_head + RECORD;
    section = 0;
    place[event] = seen_head;
    time_of[event] = time_;
    if :: scenario != clocks -> goto next :: else fi
  }
  atomic { time_floor = time_; goto next }

pad:
  atomic { may_abort(); data[seen_head % RING] = PADDING }
  atomic { may_abort(); head = subbuffer_of(seen_head) + SUBBUFFER; section = 0 }
  atomic {
#ifndef NO_WAKING
    consumer_sleeps = false;
#endif
    goto again
  }

drop:
  atomic { if :: tail != seen_tail -> goto again :: else -> seen_tail = 0 fi }
  d_step { lost++; dropped++ }
  atomic {
    consumer_sleeps = false;
next:
    event++;
again:
    section = (section == event -> 0 : section);
    seen_tail = 0; seen_head = 0; seen_lost = 0; time_ = 0; header = 0;
    if :: event <= last -> goto attempt :: else -> writers-- fi
  }
}

/* Only writers end this sleep. Timers and commands would hide a lost wake-up. */
inline sleep() {
  atomic {
    if :: has_full_subbuffer -> consumer_sleeps = false :: else fi
  }
  if
  :: !consumer_sleeps
  :: atomic { consumer_sleeps && writers == 0; require(no_wedge, !has_full_subbuffer); goto stopped }
  fi
}

init {
  atomic {
    choose_scenario();
    run writer(1, (scenario == clocks -> 2 : 4));
    run writer(5, 5)
  }
  if
  :: scenario == snapshot -> take_snapshot()
  :: else ->
     do
     :: atomic { scenario != clocks; if :: begin_pass(true) :: begin_pass(false) fi }
        finish_pass()
     :: atomic { scenario == discard; consumer_sleeps = true }
        sleep()
     :: atomic { killed = true; begin_pass(true); finish_pass(); check_end(); goto stopped }
     od
  fi;
stopped:
  skip
}
