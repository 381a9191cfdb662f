#pragma once

// What the tests of snapshots and rotation share.

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {

inline uint64_t size_of_tree(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

// Whether there are any, and each is one more than the one before.
inline bool is_unbroken(const std::vector<int64_t>& numbers) {
  return !numbers.empty() && std::ranges::adjacent_find(numbers, [](int64_t one, int64_t next) {
                               return next != one + 1;
                             }) == numbers.end();
}

inline void expect_run(const std::vector<int64_t>& numbers, int64_t first, int64_t count) {
  ASSERT_EQ(numbers.size(), count);
  EXPECT_EQ(numbers.front(), first);
  EXPECT_TRUE(is_unbroken(numbers));
}

inline bool lists_process(const Trace& trace, pid_t pid) {
  const auto names_it = [&](const char* name) {
    return std::ranges::any_of(
        trace.named(name), [&](const Event& event) { return event.fields.number("vpid") == pid; });
  };
  return names_it("tracer_state:process") && names_it("tracer_state:library");
}

class CaptureTest : public CommandTest {
 protected:
  nlohmann::json json_of(const std::string& line) {
    return nlohmann::json::parse(ok(line + " --json").out);
  }

  // The folder that `snapshot record` or `rotate` made.
  std::string archive(const std::string& line) {
    const nlohmann::json made = json_of(line);
    EXPECT_EQ(made["bytes"], size_of_tree(made["path"]));
    return made["path"];
  }

  // A running session that writes to "trace" through one channel, with every event.
  void start_with(const std::string& session_options, const std::string& channel_options = "") {
    ok_each({"create s -o trace " + session_options, "enable-channel -u c " + channel_options,
             "enable -u -c c --all", "start"});
  }

  pid_t consumer_pid() { return json_of("daemon status")["consumerd_pid"]; }

  void replace_consumer() {
    const pid_t old = consumer_pid();
    send_signal(open_process(old), SIGKILL);
    ASSERT_TRUE(eventually([&] {
      const pid_t now = consumer_pid();
      return now != old && now != 0;
    }));
  }

  // It has emitted its first events.
  Process start_steady(const std::string& pause_us) {
    Process steady = start_program("steady", {pause_us});
    steady.read_line();
    return steady;
  }

  // Its events are all in one ring.
  Process start_pinned_emitter() {
    Process emitter = start_emitter();
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    EXPECT_EQ(sched_setaffinity(emitter.pid(), sizeof here, &here), 0);
    return emitter;
  }
};

// Runs each test on both kinds of ring.
class EachRingTest : public CaptureTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "atomic") set_variable("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
  }
};

#define TRACER_TEST_EACH_RING(Suite)                                     \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("rseq", "atomic"), \
                           [](const auto& ring) { return ring.param; })

}  // namespace tracer::test
