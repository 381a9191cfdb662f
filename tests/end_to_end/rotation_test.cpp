#include <csignal>
#include <fstream>

#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

using RotationRings = EachRingTest;
TRACER_TEST_EACH_RING(RotationRings);
using Rotation = CaptureTest;

std::vector<std::string> names_in(const std::string& folder, std::string_view pattern = "*") {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (glob_matches(pattern, name)) names.push_back(name);
  }
  return names;
}

TEST_P(RotationRings, NoEventIsDroppedOrDoubledAtASeam) {
  start_with("", "--subbuf-size 4M");
  Process steady = start_steady("5000");
  std::vector<std::string> chunks(5);
  for (std::string& chunk : chunks) chunk = archive("rotate");
  const int64_t emitted = std::stoll(steady.wait().out);
  chunks.push_back(json_of("destroy")["sessions"][0]["chunks"]["latest"].back()["path"]);

  std::vector<int64_t> numbers;
  for (const std::string& chunk : chunks) {
    const Trace trace = read_trace(chunk);
    EXPECT_TRUE(lists_process(trace, steady.pid())) << chunk;
    std::ranges::copy(trace.numbers(), std::back_inserter(numbers));
  }
  expect_run(numbers, 0, emitted);
  expect_run(read_trace(path("trace")).numbers(), 0, emitted);
  EXPECT_THAT(names_in(path("trace")), ElementsAre("archives"));
}

TEST_P(RotationRings, EachChunkCountsItsOwnLoss) {
  start_with("", "--subbuf-size 4k --num-subbuf 2 --read-timer 1h");
  Process emitter = start_emitter();
  for (const uint64_t count : {3000, 5, 4000}) {
    emitter.ask("info " + std::to_string(count));
    const Trace chunk = read_trace(archive("rotate"));
    EXPECT_EQ(chunk.events.size() + chunk.discarded_events, count);
    EXPECT_EQ(chunk.discarded_events == 0, count == 5);
  }
  const Trace whole = stop_and_read();
  EXPECT_EQ(whole.events.size() + whole.discarded_events, 7005);
  EXPECT_EQ(json_of("status")["totals"]["lost_events"], whole.discarded_events);
}

TEST_P(RotationRings, TraceFilesAreCutAtTheirSizeAndTheOldestGo) {
  start_with("", "--tracefile-size 8k --tracefile-count 3");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 20000");
  const Trace trace = stop_and_read();
  const std::vector<std::string> files = names_in(path("trace/ust"), "c_*");
  EXPECT_EQ(files.size(), 3);
  for (const std::string& file : files) EXPECT_LE(fs::file_size(path("trace/ust/" + file)), 8192);
  ASSERT_GT(trace.events.size(), 1000);
  EXPECT_TRUE(is_unbroken(trace.numbers()));
  EXPECT_EQ(trace.numbers().back(), 19999);
  EXPECT_TRUE(lists_process(trace, emitter.pid()));
}

TEST_P(RotationRings, StatusShowsWhatWaitsInThem) {
  start_with("", "--subbuf-size 64k --num-subbuf 2 --read-timer 1h");
  Process emitter = start_pinned_emitter();
  EXPECT_EQ(json_of("status")["channels"][0]["fill_percent"], 0);
  emitter.ask("text 32768");
  const nlohmann::json used = json_of("status")["channels"][0];
  EXPECT_EQ(used["fill_percent"], 25);
  EXPECT_NEAR(used["fill_bytes"], 32768, 100);
  EXPECT_GE(used["memory_bytes"], 32768);
  EXPECT_THAT(ok("status").out, HasSubstr("Fullest ring: 25% (32.0 KiB)"));
  EXPECT_EQ(json_of("stop")["channels"][0]["fill_bytes"], 0);
}

TEST_F(Rotation, WithoutACountEveryFileStaysAndALargeEventHasItsOwn) {
  start_with("", "--tracefile-size 4k");
  emit("info 3000 text 10000 info 3000");
  expect_run(stop_and_read().numbers(), 0, 6001);
  EXPECT_GT(names_in(path("trace/ust"), "c_*").size(), 17);
}

TEST_F(Rotation, AStoppedSessionRotatesOnce) {
  start_session();
  Process emitter = start_emitter();
  emitter.ask("info 2");
  ok("stop");
  const std::string first = archive("rotate");
  EXPECT_THAT(first,
              testing::ContainsRegex("/trace/archives/([0-9]{8}T[0-9]{6}[+-][0-9]{4}-){2}0$"));
  expect_refusal("rotate", 1, "since its last rotation");
  expect_run(read_trace(path("trace")).numbers(), 0, 2);
  ok("start");
  EXPECT_EQ(ok("start").err, "Session s: already started.\n");
  emitter.ask("info 1");
  ok("stop");
  const Trace second = read_trace(archive("rotate"));
  expect_run(second.numbers(), 2, 1);
  EXPECT_EQ(second.named("tracer_state:process").size(), 1);
  ok("destroy");
  EXPECT_EQ(names_in(path("trace/archives")).size(), 2);
  EXPECT_THAT(names_in(path("trace")), ElementsAre("archives"));
  expect_refusal("create again -o trace", 1, "already holds a trace");
}

TEST_F(Rotation, ByTimerUntilThatIsDisabled) {
  ok_each({"create s -o trace", "enable -u --all", "enable-rotation --timer 200ms", "start"});
  Process steady = start_steady("10000");
  EXPECT_THAT(ok("status").out, HasSubstr("Rotation: every 200 ms"));
  ASSERT_TRUE(eventually([&] { return json_of("status")["chunks"]["archived"] >= 3; }));
  ok("disable-rotation --timer");
  const nlohmann::json archived = json_of("status")["chunks"]["archived"];
  const int64_t emitted = std::stoll(steady.wait().out);
  expect_run(stop_and_read().numbers(), 0, emitted);
  EXPECT_EQ(json_of("status")["chunks"]["archived"], archived);
}

TEST_F(Rotation, BySizeWithinARetentionLimit) {
  start_with("", "--subbuf-size 4k --num-subbuf 64");
  ok("enable-rotation --size 16k --retain 100k");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 100");
  EXPECT_EQ(json_of("status")["chunks"]["archived"], 0);
  const auto latest = [&] { return json_of("status")["chunks"]["latest"]; };
  for (int round = 0; round < 6; ++round) {
    const nlohmann::json before = latest();
    emitter.ask("info 2500");
    ASSERT_TRUE(eventually([&] { return latest() != before; }));
  }
  const Trace trace = stop_and_read();
  const nlohmann::json chunks = json_of("status")["chunks"];
  EXPECT_GT(chunks["deleted"], 0);
  EXPECT_EQ(chunks["archived_bytes"], size_of_tree(path("trace/archives")));
  EXPECT_LE(chunks["archived_bytes"], 100 * 1024);
  ASSERT_TRUE(is_unbroken(trace.numbers()));
  EXPECT_GT(trace.numbers().front(), 0);
  EXPECT_EQ(trace.numbers().back(), 15099);
}

TEST_F(Rotation, TheDaemonEndsCleanlyInTheMidstOfASchedule) {
  start_session();
  ok("enable-rotation --timer 10ms");
  Process emitter = start_emitter();
  emitter.ask("info 100");
  ASSERT_TRUE(eventually([&] { return exists("trace/archives"); }));
  const Fd daemon = open_process(daemon_pid().value());
  send_signal(daemon, SIGTERM);
  ASSERT_TRUE(ends_within(daemon, default_timeout_ns));
  EXPECT_THAT(names_in(path("trace")), ElementsAre("archives"));
  expect_run(read_trace(path("trace")).numbers(), 0, 100);
}

TEST_F(Rotation, ClearSparesOnlyTheArchives) {
  start_session();
  Process emitter = start_emitter();
  emitter.ask("info 1");
  ok("rotate");
  emitter.ask("info 100000");
  ok("clear --all");
  emitter.ask("info 1");
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(0, 100001));
  EXPECT_TRUE(lists_process(read_trace(path("trace/ust")), emitter.pid()));
  EXPECT_EQ(json_of("status")["totals"]["events"], 1);
  ok("clear");
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0));
}

TEST_F(Rotation, FollowsNoLinkAndLosesNothingWhenItFails) {
  start_session();
  emit("info 3");
  fs::create_directory(path("other"));
  std::ofstream(path("other/kept")) << "text";
  fs::create_directory_symlink(path("other"), path("trace/archives"));
  expect_refusal("rotate", 1, "is a link");
  ok("enable-rotation --timer 10ms");
  EXPECT_TRUE(eventually([&] { return ok("status").err.find("is a link") != std::string::npos; }));
  ok("disable-rotation --timer");

  fs::remove(path("trace/archives"));
  const std::string chunk = archive("rotate");
  expect_run(read_trace(chunk).numbers(), 0, 3);
  fs::create_directory_symlink(path("other"), chunk + "/link");
  ok_each({"enable-rotation --retain 4k", "rotate"});
  EXPECT_FALSE(fs::exists(chunk));
  EXPECT_THAT(names_in(path("other")), ElementsAre("kept"));
}

TEST_F(Rotation, RefusesWhatCannotBe) {
  ok("create none --no-output");
  expect_refusal("rotate", 1, "no output");
  ok("create s -o trace");
  expect_refusal("rotate", 1, "recorded nothing");
  expect_refusal("enable-rotation", 2, "--timer");
  expect_refusal("enable-rotation --size 0", 2, "disable-rotation");
  expect_refusal("enable-rotation --size 1M --timer 5", 2, "too short");
  expect_refusal("disable-rotation --size", 1, "no --size");
  expect_refusal("enable-channel -u c --tracefile-count 2", 2, "--tracefile-size");
  expect_refusal("enable-channel -u c --tracefile-size 10", 2, "too small");
}

}  // namespace
}  // namespace tracer::test
