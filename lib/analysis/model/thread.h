#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "lib/analysis/model/names.h"

namespace tracer::analysis {

// What a thread does. From `timer` to `thread` it is blocked, and this is what wakes it.
enum class State : uint8_t {
  running,
  preempted,
  timer,
  block,
  network,
  interrupt,
  thread,
  unknown
};

constexpr std::array<std::string_view, 8> state_names{"running", "preempted", "timer",  "block",
                                                      "network", "interrupt", "thread", "unknown"};
inline std::string_view name_of(State state) { return state_names[static_cast<size_t>(state)]; }

struct StateTimes : std::array<uint64_t, state_names.size()> {
  uint64_t& of(State state) { return (*this)[static_cast<size_t>(state)]; }
  [[nodiscard]] uint64_t of(State state) const { return (*this)[static_cast<size_t>(state)]; }
};

// What a thread did between two readings. What they do not account for is unknown.
inline StateTimes times_between(const StateTimes& first, const StateTimes& last,
                                uint64_t whole_ns) {
  StateTimes times{};
  for (size_t state = 0; state + 1 < times.size(); ++state) {
    times[state] = std::min(last[state] - std::min(last[state], first[state]), whole_ns);
    whole_ns -= times[state];
  }
  times.of(State::unknown) = whole_ns;
  return times;
}

// Unlike a tid, it is never reused.
using ThreadId = uint32_t;
constexpr ThreadId nobody = 0;
constexpr ThreadId idle_thread = 1;

// A place in the history; 0 is none.
using IntervalId = uint32_t;

// A stretch of a thread's life in one state, or of a CPU's. It ends where the next begins.
struct Interval {
  uint64_t begin_ns;
  IntervalId previous;  // of a new thread, its parent's
  // Running: the CPU's previous interval. Preempted: the CPU's interval when the wait ended.
  // Woken by a thread: the waker's interval then.
  IntervalId link;
  ThreadId thread;
  Name call;    // that the thread was in
  Name source;  // the interrupt that woke it, or the file of that call
  int16_t cpu;
  int8_t priority;  // lower is more urgent, and below 0 is real time
  State state;
};

// What stays known of a thread after its end.
struct Identity {
  int32_t tid = -1;
  int32_t pid = -1;
  Name name = 0;
  IntervalId latest = 0;
  uint64_t first_ns = 0;  // when its first interval began
  uint64_t ended_ns = UINT64_MAX;
};

struct CallClass;

// A system call in progress.
struct Call {
  const CallClass* type = nullptr;  // null outside any
  uint64_t begin_ns = 0;
  std::array<int64_t, 7> arguments{};
  std::string path;  // the first argument that is text
  Name name = 0;
  Name file = 0;  // that its descriptor stands for
};

// A living thread.
struct Thread {
  ThreadId id = nobody;
  int32_t tid = -1;
  int32_t inner_tid = -1;  // in its own pid namespace
  std::string_view name;
  bool is_followed = false;  // by a recording of only some threads
  bool is_exiting = false;
  bool has_joined_process = false;  // OpenFiles counts it
  bool has_own_descriptors = false;

  State state = State::unknown;  // also while it is blocked, since the cause shows at the end
  bool is_blocked = false;
  bool is_uninterruptible = false;
  bool was_woken = false;       // so its wait for a CPU is no preemption
  bool has_early_wake = false;  // which came before it had left its CPU
  int8_t priority = 0;
  int16_t cpu = -1;
  uint64_t since_ns = 0;
  uint64_t ready_ns = 0;  // when its wait for a CPU began
  StateTimes times{};     // before `since_ns`

  // What it has set in motion since it last got a CPU or entered a call.
  uint64_t timer = 0;
  uint64_t timer_due_ns = 0;
  bool has_submitted_io = false;

  Call call;
  Name faulted_file = 0;  // until its next call

  [[nodiscard]] StateTimes times_until(uint64_t now_ns) const {
    StateTimes all = times;
    all.of(state) += now_ns - since_ns;
    return all;
  }
};

}  // namespace tracer::analysis
