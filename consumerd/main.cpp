// The consumer daemon. The session daemon starts it; when that one is gone, however it went, this
// one drains what is left and exits.

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

#include "consumerd/kernel_rings.h"
#include "consumerd/recovery.h"
#include "consumerd/trace.h"
#include "consumerd/user_rings.h"
#include "lib/base/log.h"
#include "lib/base/truncated_files.h"
#include "lib/protocol/connection.h"

namespace tracer::consumerd {
namespace {

using consumer::Done;

std::unique_ptr<RingSource> open_rings(const consumer::AddRings& request,
                                       Connection::Descriptors& files) {
  if (request.domain == Domain::user)
    return std::make_unique<UserRings>(std::move(files[1]), request.geometry);
  return std::make_unique<KernelRings>(std::move(files[1]), std::move(files[2]), request.geometry);
}

// Those that did not fit in this process's table are missing at the end.
void require_descriptors(Connection::Descriptors& files, size_t least) {
  if (files.size() < least) fail("the consumer daemon has run out of file descriptors");
  files.resize(least + 1);
}

Fd first_of(Connection::Descriptors& files) { return files.empty() ? Fd() : std::move(files[0]); }

class Service {
 public:
  Service() {
    using Descriptors = Connection::Descriptors;
    on<consumer::OpenTrace>([this](const consumer::OpenTrace& request, Descriptors& files) {
      require_descriptors(files, 1);
      auto trace = std::make_shared<Trace>(request, files[0], std::move(files[1]));
      const std::lock_guard lock(mutex_);
      traces_[request.trace] = std::move(trace);
      return Done{};
    });
    on<consumer::AddRings>([this](const consumer::AddRings& request, Descriptors& files) {
      require_descriptors(files, 2);
      find(request)->add_rings(request, files[0], open_rings(request, files));
      return Done{};
    });
    on<consumer::RetireRings>([this](const consumer::RetireRings& request) {
      return find(request)->retire_rings(request.number);
    });
    on<consumer::SetAlarm>([this](const consumer::SetAlarm& request, Descriptors& files) {
      find(request)->set_alarm(request.chunk_bytes, first_of(files));
      return Done{};
    });
    on<consumer::NextChunk>([this](const consumer::NextChunk& request, Descriptors& files) {
      find(request)->next_chunk(request, first_of(files));
      return Done{};
    });
    on<consumer::WriteSnapshot>([this](const consumer::WriteSnapshot& request, Descriptors& files) {
      snapshot(request, files);
      return Done{};
    });
    on_trace<consumer::Declare>([](Trace& trace, const auto& request) { trace.declare(request); });
    on_trace<consumer::SetActive>([](Trace& trace, const auto& request) {
      trace.set_active(request.stream_class, request.active);
    });
    on_trace<consumer::WriteState>(
        [](Trace& trace, const auto& request) { trace.write_state(request.records); });
    on_trace<consumer::Freeze>(
        [](Trace& trace, const auto& request) { trace.freeze(request.cancels); });
    on_trace<consumer::Flush>([](Trace& trace, const auto& /*request*/) { trace.flush(); });
    on_trace<consumer::CloseTrace>([this](Trace& trace, const auto& request) {
      trace.flush();
      const std::lock_guard lock(mutex_);
      traces_.erase(request.trace);
    });
    on<consumer::GetReport>(
        [this](const consumer::GetReport& request) { return find(request)->report(); });
  }

  void serve(int socket) const {
    Connection connection(Fd(socket), "the session daemon");
    try {
      for (;;) connection.serve_one(handlers_, gibibyte);
    } catch (const ConnectionLost&) {
      return;
    }
  }

 private:
  void snapshot(const consumer::WriteSnapshot& request, Connection::Descriptors& folders) {
    require_descriptors(folders, request.traces.size());
    std::vector<SnapshotPart> parts;
    for (const auto& [number, identity] : request.traces) {
      parts.push_back(find_number(number)->take_frozen(identity));
      parts.back().folder = {std::move(folders[parts.size() - 1]), request.user};
    }
    write_snapshot(std::move(parts), request.max_size);
    malloc_trim(0);
  }

  template <typename Request, typename Function>
  void on(Function function) {
    Connection::handle<Request>(handlers_, function);
  }

  template <typename Request, typename Function>
  void on_trace(Function function) {
    on<Request>([this, function](const Request& request) {
      function(*find(request), request);
      return Done{};
    });
  }

  template <typename Request>
  std::shared_ptr<Trace> find(const Request& request) {
    return find_number(request.trace);
  }

  std::shared_ptr<Trace> find_number(uint64_t number) {
    const std::lock_guard lock(mutex_);
    return traces_.at(number);
  }

  Connection::Handlers handlers_;
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Trace>> traces_;
};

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
  if (fstat(consumer::slow_socket, &inherited) != 0 || !S_ISSOCK(inherited.st_mode)) {
    fmt::print(stderr,
               "tracer-consumerd is started by the session daemon; run 'tracer daemon start'\n");
    return 2;
  }
  prctl(PR_SET_NAME, "tracer-consumerd");  // it was started by a descriptor's number
  // A service manager signals both daemons. This one must outlast the other to finish the traces.
  for (const int ignored : {SIGTERM, SIGINT, SIGHUP, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  consumerd::Service service;
  const std::jthread slow([&] { service.serve(consumer::slow_socket); });
  service.serve(consumer::quick_socket);
  return 0;
} catch (const std::exception& error) {
  tracer::log_line(error.what());
  return 1;
}
