#include "lib/analysis/model/world.h"

namespace tracer::analysis {

World::World() : identities{{.name = names.of("(unknown)")}, {0, 0, names.of("(idle)")}} {}

Thread* World::add_thread(int32_t tid) {
  if (identities.size() == UINT32_MAX) refuse_more_items();
  Thread& thread = living[tid];
  thread.id = static_cast<ThreadId>(identities.size());
  thread.tid = tid;
  thread.is_followed = is_partial && followed->contains(tid);
  thread.since_ns = now_ns;
  identities.push_back({.tid = tid, .first_ns = now_ns});
  return &thread;
}

ThreadId World::process_of(ThreadId thread) {
  const int32_t pid = pid_of(thread);
  if (pid == identities[thread].tid) return thread;
  if (const Thread* leader = find(pid)) return leader->id;
  return processes.try_emplace(pid, thread).first->second;
}

}  // namespace tracer::analysis
