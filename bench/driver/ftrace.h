#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace tracer::bench {

// Mounts tracefs for this process and its children alone.
void mount_tracefs_privately();
bool has_tracepoint_group(std::string_view group);

// A buffer of ftrace's beside the machine's own. Nothing reads it, so it overwrites.
class FtraceInstance {
 public:
  FtraceInstance();
  FtraceInstance(const FtraceInstance&) = delete;
  FtraceInstance& operator=(const FtraceInstance&) = delete;
  ~FtraceInstance();

  // Records GROUP:NAME,... of this process and its later threads, on the monotonic clock.
  void start(pid_t pid, std::string_view events) const;
  [[nodiscard]] uint64_t events_written() const;

 private:
  void set(std::string_view file, std::string_view value) const;

  std::filesystem::path folder_;
};

}  // namespace tracer::bench
