#include "bench/driver/ftrace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::bench {
namespace {

constexpr const char* tracefs = "/sys/kernel/tracing";

}  // namespace

void mount_tracefs_privately() {
  if (std::filesystem::exists(fmt::format("{}/events", tracefs))) return;
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tracefs", tracefs, "tracefs", 0, nullptr) != 0) {
    fail_errno("cannot mount tracefs privately");
  }
}

bool has_tracepoint_group(std::string_view group) {
  return std::filesystem::exists(fmt::format("{}/events/{}", tracefs, group));
}

FtraceInstance::FtraceInstance()
    : folder_(fmt::format("{}/instances/tracer-bench-{}", tracefs, getpid())) {
  std::filesystem::create_directory(folder_);
}

FtraceInstance::~FtraceInstance() {
  if (rmdir(folder_.c_str()) != 0) fmt::print(stderr, "cannot remove {}\n", folder_.string());
}

void FtraceInstance::set(std::string_view file, std::string_view value) const {
  const std::string path = folder_ / file;
  const Fd setting(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!setting || write(setting.get(), value.data(), value.size()) < 0) {
    fail_errno("cannot write {} to {}", in_quotes(value), path);
  }
}

void FtraceInstance::start(pid_t pid, std::string_view events) const {
  set("trace_clock", "mono");
  set("buffer_size_kb", "8192");
  set("options/event-fork", "1");
  set("set_event_pid", fmt::format("{}\n", pid));
  for (const std::string& event : split(events, ',')) set("set_event", event + '\n');
}

uint64_t FtraceInstance::events_written() const {
  uint64_t events = 0;
  for (const auto& cpu : std::filesystem::directory_iterator(folder_ / "per_cpu")) {
    for (const std::string& line : split(read_file(cpu.path() / "stats").value_or(""), '\n')) {
      if (line.starts_with("entries:") || line.starts_with("overrun:")) {
        events += std::stoull(line.substr(line.find(':') + 1));
      }
    }
  }
  return events;
}

}  // namespace tracer::bench
