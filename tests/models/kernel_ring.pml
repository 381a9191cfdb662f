/*
 * One CPU's kernel ring: tracer_reserve and tracer_commit in kmod/core/ring.c, and
 * lib/ring/kernel_reader.cpp.
 *
 * A thread, an interrupt and an NMI write. Each may come between any two steps of a lower one,
 * which then stands still until it is done. The consumer runs on another CPU.
 */

#include "properties.pml"
#include "subbuffer_reader.pml"

byte commits[2];
byte probe, committed;

#define committed_in(subbuffer) (commits[index_of(subbuffer)] - (subbuffer) / RING * SUBBUFFER)

inline whole_below() {
#ifdef TRUST_THE_HEAD
  skip
#else
  probe = subbuffer_of((end > tail + RING -> end - RING : tail));
  do
  :: d_step {
       probe < subbuffer_of(end) && committed_in(probe) >= SUBBUFFER;
       probe = probe + SUBBUFFER
     }
  :: probe < subbuffer_of(end) && committed_in(probe) < SUBBUFFER -> end = probe; break
  :: probe >= subbuffer_of(end) ->
     committed = committed_in(probe);
     end = (end <= probe || committed >= SUBBUFFER || probe + committed == head -> end : probe);
     break
  od;
  atomic { probe = 0; committed = 0 }
#endif
}

#define LATEST 3
#define MOST_ATTEMPTS 2

byte clock;
byte running; /* a set of levels */
byte writers = 3;

#ifdef ENTER_UNFINISHED_LAP
#define last_lap_is_whole(position) true
#else
#define last_lap_is_whole(position) (commits[index_of(position)] >= (position) / RING * SUBBUFFER)
#endif
#define may_enter(position) \
  (overwrites -> last_lap_is_whole(position) : (position) - tail <= RING - SUBBUFFER)
#define opens ((seen_head + SUBBUFFER - 1) % SUBBUFFER + RECORD + 1 >= SUBBUFFER)
#define start (opens -> subbuffer_of(seen_head + SUBBUFFER - 1) : seen_head)

inline read_clock() {
  do :: clock < LATEST -> clock++ :: break od;
  time_ = clock
}

/* The process's number is its level. */
proctype writer(byte event; byte last) provided (running >> _pid <= 1) {
  byte seen_head, time_, header, attempts;

attempt:
  atomic {
    running = running | bit_of(_pid);
#ifdef CLOCK_BEFORE_HEAD
    read_clock()
  }
  atomic {
#endif
    seen_head = head;
    if
    :: scenario == clocks
    :: scenario != clocks && opens -> goto open_subbuffer
    :: else -> goto swap
    fi
  }
#ifndef CLOCK_BEFORE_HEAD
  atomic { read_clock() }
#endif
  header = header_for(time_, !opens && time_ >= time_floor && time_ - time_floor < COMPACT);
open_subbuffer:
  atomic { if :: opens && !may_enter(start) -> goto drop :: else fi }

swap:
  atomic {
    if
    :: head != seen_head ->
       attempts++; seen_head = 0; time_ = 0; header = 0;
       if :: attempts == MOST_ATTEMPTS -> goto drop :: else -> goto attempt fi
    :: else
    fi;
    head = start + RECORD;
    place[event] = start;
    time_of[event] = time_;
    attempts = 0;
    if :: scenario != clocks -> goto write :: else fi
  }
  time_floor = time_;
write:
  atomic {
    if :: opens -> lost_before[index_of(start)] = lost :: else fi;
    data[start % RING] = event;
    headers[start % RING] = header;
    if :: start == seen_head -> goto fill :: else fi
  }
  data[seen_head % RING] = PADDING;
#ifndef PADDING_NOT_COMMITTED
  commits[index_of(seen_head)] = commits[index_of(seen_head)] + start - seen_head;
#endif
fill:
  data[start % RING + 1] = event;
  atomic { commits[index_of(start)] = commits[index_of(start)] + RECORD; goto next }

drop:
  atomic {
    lost++;
    dropped++;
next:
    running = running & ~bit_of(_pid);
    event++; seen_head = 0; time_ = 0; header = 0; attempts = 0;
    if :: event <= last -> goto attempt :: else -> writers-- fi
  }
}

init {
  bool stops;
  atomic {
    choose_scenario();
    run writer(1, 1);
    run writer(2, (scenario == clocks -> 2 : 4));
    run writer(5, 5)
  }
  if
  :: scenario == snapshot -> take_snapshot()
  :: else ->
     do
     :: atomic {
          if
          :: writers == 0 -> stops = true; begin_pass(true)
          :: writers != 0 && scenario != clocks -> if :: begin_pass(true) :: begin_pass(false) fi
          fi
        }
        finish_pass();
        atomic { if :: stops -> check_end(); break :: else fi }
     od
  fi
}
