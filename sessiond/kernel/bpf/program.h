#pragma once

#include <functional>

#include "sessiond/kernel/bpf/detacher.h"
#include "sessiond/kernel/bpf/generator.h"

namespace tracer::sessiond::bpf {

// A generated program, attached to its hook.
class Program {
 public:
  // Writes all of the program but its return. It may be called twice: direct loads are tried first,
  // and helpers instead if the verifier objects.
  using Body = std::function<void(Generator&)>;
  enum class Sleeps { never, maybe };

  Program(Detacher& detacher, const kernel::Hook& hook, const Body& body,
          Sleeps sleeps = Sleeps::never);
  Program(Program&&) noexcept = default;
  ~Program();

  // How often the kernel has not run it, because it or another was already running on that CPU,
  // since the last call.
  uint64_t take_misses();

 private:
  void attach(const kernel::Hook& hook, bool is_typed);

  Detacher& detacher_;
  Fd program_;
  std::vector<Fd> links_;
  uint64_t misses_taken_ = 0;
};

}  // namespace tracer::sessiond::bpf
