#pragma once

#include <map>

#include "sessiond/kernel/backend/backend.h"
#include "sessiond/kernel/bpf/detacher.h"
#include "sessiond/kernel/bpf/loader.h"

namespace tracer::sessiond::bpf {

// The place of a program that runs instead of an attached one. Attaching a second program and
// switching over could not be exact: an event runs one after the other, and the switch may fall
// between the two.
class Successor {
 public:
  Successor();

  // For the attached program. The code goes on only as long as there is no successor.
  void yield(Generator& code) const;
  void set(const Fd& program);

 private:
  Fd array_;
};

// A generated program, attached to its hook.
class Program {
 public:
  enum class Sleeps { never, maybe };

  // `body` writes all of the program but its return.
  Program(Detacher& detacher, kernel::Hook hook, const Body& body, Sleeps sleeps = Sleeps::never);
  Program(Program&&) noexcept = default;
  ~Program();

  // A program that can be this one's successor.
  [[nodiscard]] Fd load_alike(const Body& body) const { return load(kind_, body); }

  // How often the kernel has not run it, because it or another was already running on that CPU,
  // since the last call.
  uint64_t take_misses();

  // A timer's perf event ends with its CPU.
  void add_cpu(uint32_t cpu);

  // As for an Attachment. A user-space probe is in no process until it has targets.
  void add_targets(const kernel::ProbeTargets& targets, kernel::ProbePlacement placement);
  void settle_targets() { targets_ = std::exchange(added_targets_, {}); }

 private:
  void attach();
  [[nodiscard]] Fd attach_perf_event(pid_t thread, int cpu) const;

  Detacher& detacher_;
  kernel::Hook hook_;
  ProgramKind kind_;
  Fd program_;
  Fd link_;
  std::map<uint32_t, Fd> timers_;  // by CPU
  std::vector<Fd> targets_;
  std::vector<Fd> added_targets_;
  uint64_t misses_taken_ = 0;
};

}  // namespace tracer::sessiond::bpf
