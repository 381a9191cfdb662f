#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "lib/base/file.h"
#include "lib/base/time.h"
#include "tests/end_to_end/capture_fixture.h"
#include "tests/support/small_disk.h"

namespace tracer::test {
namespace {

class Faults : public EachRingTest {
 protected:
  uint64_t total(const char* key) { return json_of("status")["totals"][key]; }

  // Stops the writer and the session, and checks that each event is there once or counted.
  Trace expect_all_accounted_for(Process& steady) {
    const uint64_t emitted = std::stoull(steady.wait().out);
    const nlohmann::json totals = json_of("stop")["totals"];
    Trace trace = read_trace(path("trace"));
    const std::vector<int64_t> numbers = trace.numbers();
    EXPECT_EQ(std::ranges::adjacent_find(numbers, std::greater_equal()), numbers.end());
    EXPECT_EQ(numbers.size() + trace.discarded_events, emitted);
    EXPECT_EQ(totals["events"], numbers.size());
    EXPECT_EQ(totals["lost_events"], trace.discarded_events);
    EXPECT_EQ(totals["damaged_regions"], 0);
    return trace;
  }

  void expect_recovery_from(const std::function<void(bool)>& set_failing, const char* reason) {
    start_with("", "--switch-timer 1ms");
    Process steady = start_steady("2000");
    ASSERT_TRUE(eventually([&] { return total("events") > 0; }));
    set_failing(true);
    ASSERT_TRUE(eventually([&] { return total("unwritten_events") > 0; }));
    EXPECT_THAT(json_of("status")["warnings"].dump(), HasSubstr(reason));
    EXPECT_THAT(read_frozen_trace().events, Not(IsEmpty()));
    const uint64_t before = total("events");
    set_failing(false);
    ASSERT_TRUE(eventually([&] { return total("events") > before + 1000; }));
    EXPECT_THAT(json_of("status")["warnings"].dump(), HasSubstr("resumed"));
    EXPECT_GT(expect_all_accounted_for(steady).discarded_events, 0U);
  }

  // A write that fails is cut off a moment later, so a reader that comes between tries again.
  Trace read_frozen_trace() {
    const pid_t consumer = consumer_pid();
    std::optional<Trace> trace;
    eventually([&] {
      const Frozen frozen(consumer);
      try {
        trace = read_trace(path("trace"));
      } catch (const std::exception&) {
        trace.reset();
      }
      return trace.has_value();
    });
    return trace.value();
  }

  std::string ring_file() {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path("rings"))) {
      if (entry.path().extension() == ".ring") return entry.path();
    }
    return "";
  }
};
TRACER_TEST_EACH_RING(Faults);

TEST_P(Faults, AThousandKilledOrStoppedWritersHoldNobodyUp) {
  start_with("", "--subbuf-size 4M --num-subbuf 16");
  Process doomed = start_program("doomed", {"1000"});
  const uint64_t finished = std::stoull(doomed.read_line());
  emit("info 1000");
  ok("stop");
  uint64_t steps = 0;
  uint64_t torn = 0;
  std::vector<int64_t> later;
  const Loss loss = for_each_event(path("trace"), [&](const Event& event) {
    if (event.name == "emitter:info") return later.push_back(event.fields.number("number"));
    ++steps;
    torn += event.fields.number("inverse") != ~event.fields.number("number") ||
                    event.fields.text("text") != "in full flow"
                ? 1
                : 0;
  });
  expect_run(later, 0, 1000);
  EXPECT_EQ(torn, 0U);
  EXPECT_GE(steps, finished);
  EXPECT_LE(steps + loss.discarded_events, finished + 1000);
  EXPECT_EQ(doomed.wait().status, 0);
}

TEST_P(Faults, AKilledConsumerIsReplacedAndResumes) {
  // Sanitized programs are slow, and thousands of files would pile up meanwhile.
  constexpr bool is_fast = !is_sanitized_build;
  start_with("", is_fast ? "--switch-timer 50us --tracefile-size 16k" : "--switch-timer 10ms");
  ok(is_fast ? "enable-rotation --timer 10ms" : "enable-rotation --timer 300ms");
  Process steady = start_steady("2000");
  std::mt19937 random(1);
  const int rounds = is_fast ? 40 : 8;
  for (int round = 0; round < rounds; ++round) {
    sleep_ns(random() % (5 * millisecond));
    if (round == rounds * 5 / 8) ok("disable-rotation --timer");
    replace_consumer();
  }
  expect_all_accounted_for(steady);
}

TEST_P(Faults, WhatADeadConsumerLeftHalfWrittenIsCutOff) {
  start_with("", "--switch-timer 1ms");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 100");
  ASSERT_TRUE(eventually([&] { return total("events") == 100; }));
  const pid_t consumer = consumer_pid();
  freeze(consumer);
  emitter.ask("info 100");
  for (const auto& file : std::filesystem::recursive_directory_iterator(path("trace"))) {
    if (file.is_regular_file() && file.path().filename() != "metadata")
      std::filesystem::resize_file(file, file.file_size() + 9999);
  }
  send_signal(open_process(consumer), SIGKILL);
  emitter.ask("info 100");
  expect_run(stop_and_read().numbers(), 0, 300);
}

TEST_P(Faults, ASnapshotSessionOutlivesItsConsumer) {
  start_with("--snapshot");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 50");
  ok("clear");
  emitter.ask("info 50");
  replace_consumer();
  emitter.ask("info 50");
  expect_run(read_trace(archive("snapshot record")).numbers(), 50, 100);
  replace_consumer();
  EXPECT_EQ(total("events"), 100U);
}

TEST_P(Faults, AReplacedConsumerKeepsMetadataThatItCannotWriteAndTakesLinkedFiles) {
  start_with("");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 10");
  ok("view");
  run_ok(command({"cp", "-al", "trace", "backup"}));
  const uint64_t size = std::filesystem::file_size(path("trace/ust/metadata"));
  const rlimit small{size - 1, RLIM_INFINITY};
  ASSERT_EQ(prlimit(*daemon_pid(), RLIMIT_FSIZE, &small, nullptr), 0);
  replace_consumer();
  emitter.ask("info 10");
  expect_run(stop_and_read().numbers(), 0, 20);
}

TEST_P(Faults, AKilledSessionDaemonLeavesAWholeTraceAndItsApplicationsRunning) {
  start_with("");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 100");
  const Fd consumer = open_process(consumer_pid());
  send_signal(open_process(*daemon_pid()), SIGKILL);
  ASSERT_TRUE(ends_within(consumer, default_timeout_ns));
  expect_run(read_trace(path("trace")).numbers(), 0, 100);
  ok_each({"create next -o next", "enable -u --all", "start"});
  ASSERT_TRUE(eventually([&] { return emitter.ask("enabled info") == "yes"; }));
  emitter.ask("info 5");
  ok("stop");
  expect_run(read_trace(path("next")).numbers(), 100, 5);
}

TEST_P(Faults, AWriteErrorIsCountedAndWritingResumes) {
  expect_recovery_from(
      [&](bool fails) {
        const rlimit limit{fails ? 4096 : RLIM_INFINITY, RLIM_INFINITY};
        ASSERT_EQ(prlimit(consumer_pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
      },
      "File too large");
}

TEST_P(Faults, AFullDiskIsCountedAndWritingResumes) {
  if (!SmallDisk::is_available()) GTEST_SKIP() << "a file system of its own takes root";
  const SmallDisk disk(path("trace"));
  expect_recovery_from([&](bool fails) { disk.set_full(fails); }, "No space left");
}

TEST_P(Faults, RandomBytesOverARingHarmNobodyAndAreReported) {
  start_with("--shm-path rings", "--subbuf-size 4k --num-subbuf 4");
  ok_each({"create other -o other", "enable -u emitter:*", "start", "set-session s"});
  Process steady = start_steady("200");
  const Fd ring(open(ring_file().c_str(), O_WRONLY));
  const uint64_t size = std::filesystem::file_size(ring_file());
  std::mt19937_64 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string bytes(round % 10 == 9 ? size : 1 + random() % 64, '\0');
    std::ranges::generate(bytes, random);
    // Mostly where the words lie that steer writers and readers.
    write_at(ring.get(), bytes, bytes.size() == size ? 0 : 4096 + random() % 1024);
    sleep_ns(500 * microsecond);
  }
  emit("info 10");
  EXPECT_EQ(steady.wait().status, 0);
  EXPECT_THAT(ok("stop").err, HasSubstr("damage"));
  read_trace(path("trace"));
  ok("stop other");
  expect_run(read_trace(path("other")).numbers(), 0, 10);
  EXPECT_THAT(daemon_log(), Not(HasSubstr("starting another")));
}

TEST_P(Faults, ARingFileThatIsCutShortHarmsNoDaemon) {
  start_with("--shm-path rings");
  emit("info 10");
  std::filesystem::resize_file(ring_file(), 0);
  EXPECT_THAT(ok("stop").err, HasSubstr("damage"));
  EXPECT_THAT(daemon_log(), Not(HasSubstr("starting another")));
}

using Scale = CaptureTest;

TEST_F(Scale, FiveHundredApplicationsWithTenThousandEventTypes) {
  start_with("");
  Process crowd = start_program("crowd", {"500", "20"});
  crowd.read_line();
  EXPECT_THAT(ok("daemon status").out, HasSubstr("501 applications"));
  std::set<int64_t> numbers;
  for (const Event& event : stop_and_read().events) {
    ASSERT_EQ(event.name, "crowd:type_" + event.fields["number"]);
    numbers.insert(event.fields.number("number"));
  }
  EXPECT_EQ(numbers.size(), 10000U);
  EXPECT_EQ(crowd.wait().status, 0);
}

}  // namespace
}  // namespace tracer::test
