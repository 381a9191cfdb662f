#include "cli/options/cpu_list.h"

#include <filesystem>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {

cpu_set_t parse_cpu_list(const std::string& text, std::string_view option) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const std::string& range : split(text, ',')) {
    const size_t dash = range.find('-');
    const uint64_t first = parse_count(range.substr(0, dash), option);
    const uint64_t last =
        dash == std::string::npos ? first : parse_count(range.substr(dash + 1), option);
    if (last < first || last >= CPU_SETSIZE)
      fail_usage("{}: {} is not a range of CPUs below {}", option, in_quotes(range), CPU_SETSIZE);
    for (uint64_t cpu = first; cpu <= last; ++cpu) CPU_SET(cpu, &cpus);
  }
  return cpus;
}

void confine_process(pid_t process, const cpu_set_t& cpus) {
  for (const auto& task :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process))) {
    if (sched_setaffinity(std::stoi(task.path().filename()), sizeof cpus, &cpus) == 0 ||
        errno == ESRCH)
      continue;
    if (errno == EINVAL) fail("--cpus: the daemon may run on none of those");
    fail_errno("cannot move the daemon to those CPUs");
  }
}

}  // namespace tracer::cli
