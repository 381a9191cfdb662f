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
