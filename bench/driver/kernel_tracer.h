#pragma once

#include <string>

#include "bench/driver/environment.h"
#include "tests/support/bpf_programs.h"

namespace tracer::bench {

// Says that the measure is left out, unless this is root.
bool may_trace_kernel(std::string_view measure);

// Root's tracer in a scratch home. Its daemon runs, off the writer's CPU, while this lives.
class KernelTracer {
 public:
  explicit KernelTracer(const Environment& environment);
  KernelTracer(const KernelTracer&) = delete;
  KernelTracer& operator=(const KernelTracer&) = delete;
  ~KernelTracer();

  [[nodiscard]] std::string path(std::string_view name) const { return home_.path() / name; }
  // Any program, as root and in that home.
  [[nodiscard]] Command command(Arguments arguments) const;
  // `tracer LINE`, split at spaces. Returns the standard output, and throws on failure.
  std::string control(std::string_view line) const;
  // `tracer record OPTIONS` of a shell that runs `script` and answers, for each line that it reads.
  [[nodiscard]] Process record_shell(std::string_view options, const std::string& script) const;
  // The same shell, not recorded.
  [[nodiscard]] Process plain_shell(const std::string& script) const;

  // A started session that tracks only this process. `rule` follows `enable -k`.
  void start_session(pid_t pid, std::string_view rule) const;

  [[nodiscard]] test::BpfPrograms programs() const { return test::programs_held_by(daemon_); }
  // After a session: waits until its hooks can slow no later sample, and removes its trace.
  void clean_up(const test::BpfPrograms& programs) const;

 private:
  [[nodiscard]] Process start_shell(Arguments prefix, const std::string& script) const;
  [[nodiscard]] Arguments tracer_arguments(std::string_view line) const;

  std::string tool_;
  test::ScratchFolder home_;
  pid_t daemon_ = 0;
};

}  // namespace tracer::bench
