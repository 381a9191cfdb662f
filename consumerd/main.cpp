// The consumer daemon. The session daemon starts it; when that one is gone, however it went, this
// one drains what is left and exits.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

#include "consumerd/recovery.h"
#include "consumerd/service.h"

#include "lib/base/log.h"
#include "lib/base/truncated_files.h"
#include "lib/protocol/consumer.h"

namespace tracer::consumerd {
namespace {

// For `tracer recover`.
int print_recovery(const char* folder, const char* output) {
  try {
    const Totals totals = recover(folder, output);
    fmt::print("{} {} {} {}", totals.events, totals.bytes, totals.lost_events,
               totals.damaged_regions);
    return 0;
  } catch (const std::exception& error) {
    fmt::print("{}", error.what());
    return 1;
  }
}

}  // namespace
}  // namespace tracer::consumerd

int main(int count, char** arguments) try {
  using namespace tracer;      // NOLINT(google-build-using-namespace)
  tolerate_truncated_files();  // rings in files cannot be sealed
  if (count == 4 && std::string_view(arguments[1]) == "--recover")
    return consumerd::print_recovery(arguments[2], arguments[3]);
  struct stat inherited {};
  if (fstat(consumer::control_socket, &inherited) != 0 || !S_ISSOCK(inherited.st_mode)) {
    fmt::print(stderr,
               "tracer-consumerd is started by the session daemon; run 'tracer daemon start'\n");
    return 2;
  }
  prctl(PR_SET_NAME, "tracer-consumerd");  // it was started by a descriptor's number
  // A service manager signals both daemons. This one must outlast the other to finish the traces.
  for (const int ignored : {SIGTERM, SIGINT, SIGHUP, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  consumerd::serve_session_daemon();
  return 0;
} catch (const std::exception& error) {
  tracer::log_line(error.what());
  return 1;
}
