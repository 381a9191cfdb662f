#include "bench/driver/contender.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "lib/base/error.h"

namespace tracer::bench {
namespace {

void end_daemon(const Fd& daemon) {
  test::send_signal(daemon, SIGTERM);
  if (!test::ends_within(daemon, test::default_timeout_ns)) test::send_signal(daemon, SIGKILL);
}

class Tracer : public Contender {
 public:
  explicit Tracer(const Environment& environment)
      : Contender(environment, "tracer", {environment.tool("tracer")}) {
    control({"daemon", "start"});
    pid_ = ask({"daemon", "status", "--json"}).at("sessiond_pid");
    daemon_ = test::open_process(pid_);
  }
  ~Tracer() override { end_daemon(daemon_); }

  [[nodiscard]] pid_t session_daemon() const override { return pid_; }

  [[nodiscard]] uint64_t lost_events() const override {
    return ask({"status", "--json"}).at("totals").at("lost_events");
  }

 private:
  [[nodiscard]] nlohmann::json ask(const Arguments& arguments) const {
    return nlohmann::json::parse(control(arguments));
  }

  pid_t pid_ = 0;
  Fd daemon_;
};

class Lttng : public Contender {
 public:
  explicit Lttng(const Environment& environment)
      : Contender(environment, "lttng", {"lttng", "--no-sessiond"}),
        daemon_(environment.command({"lttng-sessiond", "--no-kernel", "--quiet"})) {
    const bool ready = test::eventually([&] {
      return !daemon_.running() ||
             test::run(environment.command({"lttng", "--no-sessiond", "list"})).status == 0;
    });
    if (!ready || !daemon_.running()) {
      fail("lttng-sessiond did not start\n{}", daemon_.errors_so_far());
    }
  }
  ~Lttng() override { end_daemon(test::open_process(daemon_.pid())); }

  [[nodiscard]] pid_t session_daemon() const override { return daemon_.pid(); }

  [[nodiscard]] uint64_t lost_events() const override {
    constexpr std::string_view label = "Discarded events:";
    const std::string status = control({"status"});
    const size_t at = status.find(label);
    if (at == std::string::npos) fail("lttng status gives no count of lost events\n{}", status);
    return std::stoull(status.substr(at + label.size()));
  }

 private:
  Process daemon_;
};

}  // namespace

std::string Contender::control(const Arguments& arguments) const {
  Arguments all = client_;
  all.insert(all.end(), arguments.begin(), arguments.end());
  return test::run_ok(environment_.command(std::move(all))).out;
}

std::unique_ptr<Contender> start_tracer(const Environment& environment) {
  const AwayFromWriter away;
  return std::make_unique<Tracer>(environment);
}

Contenders start_contenders(const Environment& environment) {
  Contenders contenders;
  contenders[ours] = start_tracer(environment);
  const AwayFromWriter away;
  contenders[lttng] = std::make_unique<Lttng>(environment);
  return contenders;
}

}  // namespace tracer::bench
