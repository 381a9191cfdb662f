#include "lib/trackers/event_owners.h"

#include "lib/trackers/threads.h"

namespace tracer::trackers {
namespace {

ThreadId owner_of(Threads& threads, const Event& event, bool is_switch) {
  const Cpu* cpu = event.cpu;
  if (is_switch) return cpu != nullptr ? cpu->previous : no_thread;
  if (const Thread* thread = threads.of(event)) return thread->id;
  const ThreadContexts contexts = event.info.contexts.read(event.contents().contexts);
  if (contexts.tid == 0 || contexts.vtid == 0) return idle_thread;
  if (cpu == nullptr) return no_thread;
  if (contexts.tid > 0) return cpu->previous;  // which has just died
  // In a recording of only some threads, an event shows that its thread is among them.
  return cpu->current != nullptr ? cpu->current->id : cpu->went_idle ? idle_thread : no_thread;
}

}  // namespace

EventOwners::EventOwners(const trace::Trace& trace) : model(trace) {
  for (Machine& machine : model.machines) {
    machine.subscribe(
        [this, &threads = machine.use<Threads>()](const ctf::EventClass& type) -> Handler {
          return [this, &threads, is_switch = matches<SchedSwitch>(*type.declaration)](
                     const Event& event) { owner_ = owner_of(threads, event, is_switch); };
        });
  }
}

}  // namespace tracer::trackers
