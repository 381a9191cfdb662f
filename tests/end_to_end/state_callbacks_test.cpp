// The callbacks by which a program repeats its set-up events.

#include "tests/end_to_end/host_fixture.h"

namespace tracer::test {
namespace {

class StateCallbacks : public HostTest {
 protected:
  StateCallbacks() {
    host_.read_line();
    EXPECT_EQ(host_.ask("add"), "0");
  }

  int count(const char* what) { return std::stoi(host_.ask(what)); }
  bool reaches(const char* what, int number) {
    return eventually([&] { return count(what) >= number; });
  }

  // With one call made.
  void start_and_dump() {
    ok("daemon start");
    ASSERT_TRUE(
        eventually([&] { return ok("list -u").out.find("host:state") != std::string::npos; }));
    start_recording();
    ASSERT_TRUE(reaches("finished", 1));
  }

  // The one folder in `parent`.
  Trace read_only_trace_in(const std::string& parent) {
    const std::vector folders(std::filesystem::directory_iterator(path(parent)), {});
    EXPECT_EQ(folders.size(), 1);
    return read_trace(folders.at(0).path());
  }

  Process host_ = start_program("host_state");
};

TEST_F(StateCallbacks, RunAtEachStart) {
  EXPECT_EQ(count("add"), EEXIST);
  start_and_dump();
  ok_each({"stop", "start"});
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 2));
  expect_clean_end(host_);
}

TEST_F(StateCallbacks, RunForANewRule) {
  start_and_dump();
  ok_each({"disable-event -u host:*", "enable -u host:state"});
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 2));
}

TEST_F(StateCallbacks, GiveEachChunkItsState) {
  start_and_dump();
  ok("rotate");
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(read_only_trace_in("trace/archives").numbers(), ElementsAre(1));
  ok("clear");
  ASSERT_TRUE(reaches("finished", 3));
  ok("stop");
  EXPECT_THAT(read_trace(path("trace/ust")).numbers(), ElementsAre(3));
}

TEST_F(StateCallbacks, RunBeforeASnapshot) {
  start_and_dump();
  ok_each({"destroy", "create --snapshot -o snapshots", "enable -u host:*", "start"});
  ASSERT_TRUE(reaches("finished", 2));
  // The daemon waits only a second for the callback.
  EXPECT_TRUE(eventually(
      [&] {
        const int next = count("finished") + 1;
        for (const auto& old : std::filesystem::directory_iterator(path("snapshots"))) {
          std::filesystem::remove_all(old);
        }
        ok("snapshot record");
        return reaches("finished", next) &&
               read_only_trace_in("snapshots").numbers().back() == next;
      },
      10 * second));
}

TEST_F(StateCallbacks, AreAnnouncedToTheNextDaemon) {
  start_and_dump();
  ok("daemon stop");
  std::filesystem::remove_all(path("trace"));
  {
    const Frozen host(host_.pid());
    start_recording();
  }
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(2));
}

TEST_F(StateCallbacks, RequestsMergeWhileOneIsSlow) {
  start_and_dump();
  host_.ask("hold");
  ok("clear");
  ASSERT_TRUE(reaches("calls", 2));
  ok_each({"clear", "clear"});
  host_.ask("release");
  ASSERT_TRUE(reaches("finished", 3));
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(2, 3));
}

TEST_F(StateCallbacks, RemovingWaitsForARunningCall) {
  start_and_dump();
  host_.ask("hold");
  Process clear(tracer_command({"clear"}));
  ASSERT_TRUE(reaches("calls", 2));
  host_.ask("release_later");
  EXPECT_EQ(count("remove"), 0);
  clear.wait();
  ok_each({"stop", "start", "stop"});
  EXPECT_EQ(count("calls"), 2);
}

TEST_F(StateCallbacks, OneMayRemoveItselfButNotPause) {
  host_.ask("once");
  start_and_dump();
  ok_each({"stop", "start"});
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1));
  expect_clean_end(host_);
}

TEST_F(StateCallbacks, FollowAFork) {
  start_and_dump();
  const int child = count("fork");
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(stop_and_read().numbers("pid"), testing::Contains(child));
}

TEST_F(StateCallbacks, TheirThreadPausesToo) {
  start_and_dump();
  EXPECT_EQ(count("pause"), 0);
  EXPECT_EQ(count("threads"), 0);
  EXPECT_EQ(count("resume"), 0);
  ASSERT_TRUE(reaches("finished", 2));
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 2));
}

TEST_F(StateCallbacks, OutliveTheMainThreadButNotTheLast) {
  host_.ask("pthread_exit");
  start_and_dump();
  expect_clean_end(host_);
}

TEST_F(StateCallbacks, CostAThreadOnlyOnceThereIsOne) {
  const auto threads_of = [](const Process& process) {
    const std::string tasks = "/proc/" + std::to_string(process.pid()) + "/task";
    return std::distance(std::filesystem::directory_iterator(tasks), {});
  };
  EXPECT_EQ(threads_of(host_), 3);
  EXPECT_EQ(threads_of(start_emitter()), 2);
  set_variable("TRACER_DISABLE", "1");
  Process inert = start_program("host_state");
  inert.read_line();
  EXPECT_EQ(inert.ask("add"), "0");
  EXPECT_EQ(threads_of(inert), 1);
}

}  // namespace
}  // namespace tracer::test
