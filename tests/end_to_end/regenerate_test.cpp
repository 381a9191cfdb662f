#include <fstream>

#include "lib/base/file.h"
#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {
namespace {

using Regenerate = CaptureTest;

TEST_F(Regenerate, MetadataLeavesTheTraceWhole) {
  start_with("");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 10");
  ok("view --count");
  std::filesystem::resize_file(path("trace/ust/metadata"), 100);
  ok("regenerate metadata");
  expect_run(read_trace(path("trace")).numbers(), 0, 10);
  replace_consumer();
  emitter.ask("info 10");
  expect_run(stop_and_read().numbers(), 0, 20);
}

TEST_F(Regenerate, MetadataDoesNotMakeSnapshotsRepeatEvents) {
  start_with("--snapshot");
  emit("info 10");
  ok_each({"snapshot record", "regenerate metadata", "snapshot record"});
  EXPECT_EQ(ok("view trace --count --event emitter:*").out, "10\n");
}

TEST_F(Regenerate, SnapshotsRepeatNoEventWhicheverWayTheWallClockWasSet) {
  start_with("--snapshot");
  emit("info 10");
  ok("snapshot record both/1");
  emit("info 5");
  ok("snapshot record both/2");
  std::string file;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path("both/2"))) {
    if (entry.path().filename() == "metadata") file = entry.path();
  }
  const std::string metadata = read_file(file).value();
  const size_t at = metadata.find("\toffset = ") + strlen("\toffset = ");
  const std::string offset = metadata.substr(at, metadata.find(';', at) - at);
  for (const int64_t step : {-3'600'000'000'000, 3'600'000'000'000}) {
    std::string changed = metadata;
    changed.replace(at, offset.size(), std::to_string(std::stoll(offset) + step));
    changed.insert(changed.find("\tproducer = "),
                   "\tclock_correction_ns = " + std::to_string(step) + ";\n");
    std::ofstream(file) << changed;
    EXPECT_EQ(ok("view both --count --event emitter:*").out, "15\n") << step;
  }
}

TEST_F(Regenerate, TheStateDumpListsTheProcessesAgain) {
  start_with("");
  const Process emitter = start_emitter();
  ok("regenerate statedump");
  EXPECT_EQ(std::ranges::count(stop_and_read().state, "tracer_state:process", &Event::name), 2);
  expect_refusal("regenerate statedump", 1, "not recording");
  expect_refusal("regenerate everything", 2, "metadata or statedump");
}

}  // namespace
}  // namespace tracer::test
