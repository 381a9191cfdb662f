// What `stop` says and what is on disk agree, whatever happens to the output.

#include <fstream>

#include "tests/end_to_end/capture_fixture.h"
#include "tests/support/small_disk.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

class OutputFaults : public CaptureTest {
 protected:
  void expect_agreement(const nlohmann::json& session, uint64_t recorded, uint64_t lost) {
    const Trace trace = read_trace(session["output"]);
    EXPECT_EQ(trace.events.size(), recorded);
    EXPECT_EQ(trace.discarded_events, lost);
    EXPECT_EQ(session["totals"]["events"], recorded);
    EXPECT_EQ(session["totals"]["lost_events"], lost);
  }

  Process start_with_100_on_disk() {
    start_with("");
    Process emitter = start_pinned_emitter();
    emitter.ask("info 100");
    ok("view --count");
    return emitter;
  }

  [[nodiscard]] fs::path stream_file() const {
    for (const auto& entry : fs::directory_iterator(path("trace/ust"))) {
      if (entry.path().filename().native().starts_with("c_")) return entry.path();
    }
    return {};
  }
};

class FullDisk : public OutputFaults {
 protected:
  void SetUp() override {
    if (!SmallDisk::is_available()) GTEST_SKIP() << "a file system of its own takes root";
    disk_.emplace(path("trace"));
  }

  std::optional<SmallDisk> disk_;
};

TEST_F(FullDisk, RefusesARotationAndTheChunkGoesOn) {
  Process emitter = start_with_100_on_disk();
  disk_->set_full(true);
  expect_refusal("rotate", 1, "No space left");
  emitter.ask("info 5000");
  ok("view --count");
  disk_->set_full(false);
  ok("rotate");
  emitter.ask("info 7");
  expect_agreement(json_of("destroy")["sessions"][0], 107, 5000);
}

TEST_F(FullDisk, StillHasRoomToCountTheEventsOfAStreamWithoutAFile) {
  start_with("");
  disk_->set_full(true);
  emit("info 5000");
  expect_agreement(json_of("stop"), 0, 5000);
  EXPECT_THAT(ok("view").out, AllOf(HasSubstr("5000 events lost"), Not(HasSubstr("on CPU"))));
}

TEST_F(FullDisk, FromTheStartLeavesNoEmptyFileAndSaysWhatTheTraceLacks) {
  disk_->set_full(true);
  start_with("");
  emit("info 50");
  EXPECT_THAT(ok("stop").err, HasSubstr("does not show 50 of the lost events"));
  EXPECT_FALSE(exists("trace/ust/metadata"));
  disk_->set_full(false);
  expect_agreement(json_of("stop"), 0, 50);
}

TEST_F(FullDisk, CanBeCleared) {
  Process emitter = start_with_100_on_disk();
  disk_->set_full(true);
  ok("clear");
  disk_->set_full(false);
  emitter.ask("info 7");
  expect_agreement(json_of("stop"), 7, 0);
}

TEST_F(OutputFaults, TheEventsOfADeletedOrEmptiedFileAreLost) {
  Process emitter = start_with_100_on_disk();
  fs::remove(stream_file());
  emitter.ask("info 20");
  ok("view --count");
  fs::resize_file(stream_file(), 0);
  emitter.ask("info 3");
  const nlohmann::json session = json_of("stop");
  EXPECT_THAT(session["warnings"].dump(), HasSubstr("deleted or cut"));
  expect_agreement(session, 3, 120);
}

TEST_F(OutputFaults, DeletedMetadataIsWrittenAgain) {
  const Process emitter = start_with_100_on_disk();
  fs::remove(path("trace/ust/metadata"));
  expect_agreement(json_of("stop"), 100, 0);
}

TEST_F(OutputFaults, ADeletedOutputHasNoEvents) {
  const Process emitter = start_with_100_on_disk();
  fs::remove_all(path("trace"));
  const nlohmann::json session = json_of("stop");
  EXPECT_THAT(session["warnings"].dump(), HasSubstr("has been deleted"));
  EXPECT_EQ(session["totals"]["events"], 0);
  EXPECT_EQ(session["totals"]["lost_events"], 100);
}

TEST_F(OutputFaults, AMovedOutputIsReportedWhereItIs) {
  const Process emitter = start_with_100_on_disk();
  fs::rename(path("trace"), path("moved"));
  const nlohmann::json session = json_of("stop");
  EXPECT_THAT(session["warnings"].dump(), HasSubstr("has been moved"));
  expect_agreement(session, 100, 0);
}

class Retention : public CaptureTest {
 protected:
  // Each run writes about 250 KiB, of which it archives 200.
  void run_session(const std::string& output, bool crashes) {
    std::ofstream(path("s.tracer"))
        << "create s " << output << "\nenable -u emitter:*\nenable-rotation --retain 300k\nstart\n";
    ok("load ./s.tracer");
    for (int chunk = 0; chunk < 4; ++chunk) {
      emit("info 4000");
      ok("rotate");
    }
    emit("info 4000");
    const Fd consumer = open_process(consumer_pid());
    send_signal(open_process(*daemon_pid()), crashes ? SIGKILL : SIGTERM);
    ASSERT_TRUE(ends_within(consumer, default_timeout_ns));
  }

  [[nodiscard]] uint64_t kibibytes_in(const std::string& folder) const {
    uint64_t bytes = 0;
    for (const auto& entry : fs::recursive_directory_iterator(path(folder)))
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
    return bytes / 1024;
  }
};

TEST_F(Retention, BoundsAllRunsOfASessionTogether) {
  for (const auto& [option, folder] : {std::pair{"-o logs/out", "logs"}, {"", "tracer-traces"}}) {
    for (int run = 0; run < 4; ++run) run_session(option, run % 2 == 0);
    EXPECT_THAT(kibibytes_in(folder), AllOf(testing::Gt(230), testing::Le(300))) << folder;
    EXPECT_LE(std::distance(fs::directory_iterator(path(folder)), {}), 2);
    EXPECT_THAT(read_trace(path(folder)).events, testing::SizeIs(testing::Ge(20000)));
  }
}

TEST_F(Retention, SparesARunThatWasRenamedAndWhatTheUserPutThere) {
  run_session("-o logs/out", false);
  fs::rename(path("logs/out"), path("logs/out-9"));
  run_session("-o logs/out", false);
  std::ofstream(path("logs/out/archives/notes")) << "mine";
  for (int run = 0; run < 2; ++run) run_session("-o logs/out", false);
  EXPECT_THAT(read_trace(path("logs/out-9")).events, testing::SizeIs(20000));
  EXPECT_EQ(kibibytes_in("logs/out"), 0);
  EXPECT_TRUE(exists("logs/out/archives/notes"));
}

}  // namespace
}  // namespace tracer::test
