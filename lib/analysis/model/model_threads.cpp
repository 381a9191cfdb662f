// The part of the model that knows which thread an event is of, and when threads begin and end.

#include "lib/analysis/model/model.h"

namespace tracer::analysis {

Thread* Model::thread_of(const Note& note, Cpu* cpu, const ctf::Contents& contents) {
  Thread* running = cpu != nullptr ? cpu->running : nullptr;
  if (note.contexts.empty()) return running;
  const Fields contexts(note.contexts, contents.contexts);
  const bool is_inner = contexts[0] == nullptr;
  const int32_t tid = contexts.id(is_inner ? 1 : 0);
  if (tid < 0) return running;
  if (running != nullptr && is_inner && running->inner_tid == tid) return running;
  Thread* thread = running != nullptr && running->tid == tid ? running : world_.thread(tid);
  if (thread == nullptr) return nullptr;
  if (const int32_t pid = contexts.id(is_inner ? 3 : 2);
      pid >= 0 && world_.identities[thread->id].pid < 0)
    world_.identities[thread->id].pid = pid;
  // An application reports the name that its thread had at its first event.
  if (note.is_kernel || thread->name.empty()) world_.rename(*thread, contexts.text(4));
  if (running == nullptr && cpu != nullptr && !is_inner) scheduler_.notice(*cpu, *thread);
  return thread;
}

void Model::fork(Cpu* cpu, const Fields& fields) {
  if (fields.id(0) <= 0 || fields.id(1) <= 0 || fields.id(0) == fields.id(1)) return;
  if (Thread* earlier = world_.find(fields.id(1))) {
    // Its inner id may come just before this, and otherwise the id is being reused.
    if (earlier->inner_tid < 0 || !earlier->name.empty()) scheduler_.end_thread(*earlier);
  }
  Thread& parent = *world_.thread(fields.id(0));
  Thread& child = *world_.thread(fields.id(1));
  if (cpu != nullptr) scheduler_.notice(*cpu, parent);
  world_.identities[child.id].pid = fields.id(2);
  world_.rename(child, fields.text(3));
  if (fields[4] != nullptr) {
    for (const ctf::Value& id : fields[4]->children())
      child.inner_tid = static_cast<int32_t>(id.bits);
  }
  if (child.state == State::unknown) scheduler_.fork(parent, child);
  if ((parts_ & part::files) != 0) files_.fork(parent, child);
}

void Model::exec(Cpu* cpu, const Fields& fields) {
  constexpr size_t longest_name = 15;
  const int32_t tid = fields.id(0);
  // Another thread than the first takes over the first one's id, and its place as the program.
  if (Thread* caller = tid > 0 && tid != fields.id(1) ? world_.find(fields.id(1)) : nullptr) {
    if (Thread* first = world_.find(tid)) scheduler_.end_thread(*first);
    Identity& identity = world_.identities[caller->id];
    if (const Identity& program = world_.identities[totals_.first_program]; program.tid == tid) {
      identity.first_ns = program.first_ns;
      totals_.first_program = caller->id;
    }
    world_.living.move(caller->tid, tid);
    identity.tid = caller->tid = tid;
  }
  Thread* thread = world_.thread(tid);
  if (thread == nullptr) return;
  const std::string_view path = fields.text(2);
  world_.rename(*thread, path.substr(path.rfind('/') + 1, longest_name));
  world_.identities[thread->id].pid = thread->tid;
  thread->is_followed = true;
  if (totals_.first_program == nobody) totals_.first_program = thread->id;
  if (cpu != nullptr) scheduler_.notice(*cpu, *thread);
  if ((parts_ & part::files) != 0) files_.exec(*thread);
}

void Model::add_life_event(const Note& note, Cpu* cpu, const Fields& fields) {
  if (note.role == Role::fork) return fork(cpu, fields);
  if (note.role == Role::exec) return exec(cpu, fields);
  Thread* thread = world_.thread(fields.id(0));
  if (thread == nullptr) return;
  Identity& identity = world_.identities[thread->id];
  if (note.role == Role::dumped_thread) {
    identity.pid = fields.id(1);
    if (thread->name.empty()) world_.rename(*thread, fields.text(2));
    if (thread->inner_tid < 0) thread->inner_tid = fields.id(4);
    files_.join(*thread);
    files_.dump_table(fields.integer(3), identity.pid);
  } else if (note.role == Role::inner_id) {
    if (thread->inner_tid < 0) thread->inner_tid = fields.id(1);
  } else if (note.role == Role::application) {
    identity.pid = thread->tid;
    if (thread->name.empty()) world_.rename(*thread, fields.text(1));
  } else {
    world_.rename(*thread, fields.text(1));
    thread->is_exiting = true;
    // Otherwise it goes on until its last switch.
    if (!has_switches_) scheduler_.end_thread(*thread);
  }
}

}  // namespace tracer::analysis
