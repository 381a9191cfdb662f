#include "bench/driver/reading.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/file.h"

namespace tracer::bench {

Reading time_reading(Command command) {
  command.arguments.insert(command.arguments.begin(),
                           {"sh", "-c", R"(exec "$@" >/dev/null)", "sh"});
  Reading reading;
  const uint64_t start = monotonic_ns();
  Process reader(std::move(command));
  const Fd handle = test::open_process(reader.pid());
  while (!test::ends_within(handle, 20 * millisecond)) {
    const std::string status = read_file(fmt::format("/proc/{}/status", reader.pid())).value_or("");
    for (const auto& [key, peak] :
         {std::pair<std::string_view, double*>("RssAnon:", &reading.private_mib),
          {"VmHWM:", &reading.resident_mib}}) {
      if (const size_t at = status.find(key); at != std::string::npos)
        *peak = std::max(*peak, std::stod(status.substr(at + key.size())) / 1024);
    }
  }
  reading.seconds = static_cast<double>(monotonic_ns() - start) / second;
  if (const test::Result result = reader.wait(); result.status != 0)
    fail("a reader failed\n{}", result.err);
  return reading;
}

}  // namespace tracer::bench
