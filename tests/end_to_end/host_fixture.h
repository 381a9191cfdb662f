#pragma once

// What the tests of the host_* programs share.

#include <csignal>
#include <numeric>

#include "lib/base/file.h"
#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {

inline std::vector<int64_t> count_up(int64_t first, size_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// `Base` is CommandTest, or another fixture with a Sandbox.
template <typename Base>
class WithHosts : public Base {
 protected:
  void tracer_each(const std::vector<std::string_view>& lines) {
    for (const std::string_view line : lines) this->tracer_ok(split(line, ' '));
  }

  void start_recording() {
    tracer_each({"create s -o trace", "enable -u host:*", "add-context -u -t vpid", "start"});
  }

  static bool becomes(Process& host, bool enabled) {
    return eventually([&] { return host.ask("0") == (enabled ? "1" : "0"); });
  }

  // For a host in serve(). It emits step 5, which must be recorded, and 4, which must not.
  void expect_to_follow_rules(Process& host) {
    tracer_each({"disable-event -u host:*"});
    ASSERT_TRUE(becomes(host, false));
    host.ask("4");
    tracer_each({"enable -u host:*"});
    ASSERT_TRUE(becomes(host, true));
    host.ask("5");
  }

  static void expect_clean_end(Process& host) {
    const Result result = host.wait();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
  }

  // Stops the session. Each step must be there under the pid that it had.
  Trace read_steps() {
    tracer_each({"stop"});
    Trace trace = read_trace(this->path("trace"));
    EXPECT_EQ(trace.discarded_events, 0);
    trace.events = trace.named("host:step");
    EXPECT_EQ(std::ranges::count_if(
                  trace.events,
                  [](const Event& step) { return step.contexts["vpid"] != step.fields["pid"]; }),
              0);
    return trace;
  }
};

using HostTest = WithHosts<CommandTest>;

// Runs each test on both kinds of ring.
class EachRingHostTest : public HostTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "atomic") set_variable("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
  }
};

#define TRACER_TEST_HOST_ON_EACH_RING(Suite)                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("rseq", "atomic"), \
                           [](const auto& ring) { return ring.param; })

}  // namespace tracer::test
