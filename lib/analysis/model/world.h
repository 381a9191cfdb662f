#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "lib/analysis/model/observer.h"
#include "lib/analysis/model/paged_array.h"
#include "lib/analysis/model/quick_map.h"

namespace tracer::analysis {

// What the parts of the model share: the time, the threads and who is listening.
struct World {
  World();

  Thread* find(int32_t tid) { return living.find(tid); }
  // Null for the idle task, and for an id that no thread can have.
  Thread* thread(int32_t tid) {
    Thread* known = find(tid);
    return known != nullptr || tid <= 0 ? known : add_thread(tid);
  }
  Thread* add_thread(int32_t tid);

  void rename(Thread& thread, std::string_view name) {
    if (name == thread.name || name.empty()) return;
    thread.name = names[identities[thread.id].name = names.of(name)];
  }
  // A thread whose process is not known stands for it.
  [[nodiscard]] int32_t pid_of(ThreadId thread) const {
    const Identity& identity = identities[thread];
    return identity.pid >= 0 ? identity.pid : identity.tid;
  }
  [[nodiscard]] const std::string& name_of(ThreadId thread) const {
    return names[identities[thread].name];
  }
  // Its first thread if the trace knows that, so that a reused pid is another process.
  ThreadId process_of(ThreadId thread);

  template <typename... Parameters, typename... Arguments>
  void tell(void (Observer::*news)(Parameters...), const Arguments&... arguments) const {
    for (Observer* observer : observers) (observer->*news)(arguments...);
  }

  uint64_t now_ns = 0;
  uint64_t loss_ns = 0;     // whatever began before may have ended unseen
  bool is_partial = false;  // only some threads were recorded
  const std::unordered_set<int32_t>* followed = nullptr;  // from their first event on
  Names names;
  std::deque<Identity> identities;  // by ThreadId
  QuickMap<int32_t, Thread> living;
  std::unordered_map<int32_t, ThreadId> processes;  // the latest of each pid
  std::unique_ptr<PagedArray<Interval>> history;    // null if nobody needs it
  std::vector<Observer*> observers;
};

}  // namespace tracer::analysis
