// Traces that are written as CTF 2 or compressed, and plain CTF that is exported from any.

#include <fmt/core.h>

#include <fstream>

#include "lib/base/file.h"
#include "tests/end_to_end/reading_fixture.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

class Formats : public ReadingTest {
 protected:
  // As babeltrace2 reads it.
  Trace exported(const std::string& folder, const std::string& options = "") {
    const std::string copy = path(fmt::format("copy{}", ++copies_));
    ok(fmt::format("export {} --format ctf -o {} {}", folder, copy, options));
    return read_trace(copy);
  }

  std::string largest_frames() {
    fs::path largest;
    for (const auto& entry : fs::recursive_directory_iterator(path("trace"))) {
      if (entry.path().extension() == ".zst" &&
          (largest.empty() || entry.file_size() > fs::file_size(largest)))
        largest = entry;
    }
    return largest;
  }

 private:
  int copies_ = 0;
};

TEST_F(Formats, Ctf2HoldsTheSameValues) {
  record("", "fields");
  const std::vector<nlohmann::json> ours =
      lines("--exclude tracer_state:*,scalar:other,*_begin,*_end");
  const Trace theirs = read_trace(path("trace"));
  fs::remove_all(path("trace"));
  record("--trace-format ctf-2", "fields");
  const std::vector<nlohmann::json> again =
      lines("--exclude tracer_state:*,scalar:other,*_begin,*_end");
  ASSERT_GE(again.size(), 100);
  for (size_t index = 0; index < again.size(); ++index)
    EXPECT_EQ(again[index]["fields"], ours.at(index)["fields"]);

  const std::optional<Trace> trace = read_ctf_2(path("trace"));
  if (!trace) GTEST_SKIP() << "babeltrace2 2.1 cannot be fetched";
  ASSERT_EQ(trace->names(), theirs.names());
  for (size_t index = 0; index < theirs.events.size(); ++index) {
    if (theirs.events[index].name == "scalar:other") continue;  // it has an address
    // For an empty string, babeltrace2 2.0 shows what the field held in an earlier event.
    for (const auto& [name, value] : trace->events[index].fields.all) {
      if (value == R"("")" || name == "span_id") continue;
      EXPECT_EQ(value, theirs.events[index].fields[name]) << name;
    }
  }
}

TEST_F(Formats, Ctf2CountsLossThroughRotationAndIsSaved) {
  start_with("--trace-format ctf-2", "--subbuf-size 4k --num-subbuf 2 --read-timer 1h");
  ok_each({"save", "destroy"});
  fs::remove_all(path("trace"));
  ok("load s");
  emit("info 3000");
  ok("rotate");
  emit("warning 5");
  ok_each({"regenerate metadata", "stop"});
  const std::string chunk = archive("rotate");
  EXPECT_EQ(count("--event emitter:warning"), 5);
  const std::optional<Trace> trace = read_ctf_2(path("trace"));
  if (!trace) GTEST_SKIP() << "babeltrace2 2.1 cannot be fetched";
  for (const auto& entry : fs::recursive_directory_iterator(chunk)) {
    if (entry.path().filename() != "metadata") continue;
    EXPECT_EQ(read_file(entry.path())->front(), '\x1e');
  }
  EXPECT_GT(trace->discarded_events, 0);
  EXPECT_EQ(trace->events.size() + trace->discarded_events, 3005);
  expect_refusal("create t --trace-format ctf-3", 2, "ctf-2");
}

TEST_F(Formats, CompressedStreamsAreOrdinaryZstd) {
  record("--compress --subbuf-size 1M", "emitter info 50000");
  const uint64_t compressed = size_of_tree(path("trace"));
  expect_run(numbers_of(lines("--event emitter:*")), 0, 50000);
  expect_run(exported("trace").numbers(), 0, 50000);
  run_ok(command({"sh", "-c", "zstd -d -q --rm trace/ust/*.zst"}));
  EXPECT_GT(size_of_tree(path("trace")), 2 * compressed);
  expect_run(read_trace(path("trace")).numbers(), 0, 50000);
}

TEST_F(Formats, CompressedChunksAndFilesJoinWithoutASeam) {
  start_with("--compress", "--subbuf-size 1M --tracefile-size 16k --switch-timer 2ms");
  Process steady = start_steady("5000");
  for (int round = 0; round < 3; ++round) ok("rotate");
  replace_consumer();
  const int64_t emitted = std::stoll(steady.wait().out);
  ok("destroy");
  expect_run(exported("trace").numbers(), 0, emitted);
  for (const auto& entry : fs::recursive_directory_iterator(path("trace"))) {
    if (entry.path().extension() != ".zst") continue;
    EXPECT_LE(entry.file_size(), 16 * kibibyte);
  }
}

TEST_F(Formats, CompressedSnapshotsGiveEachEventOnce) {
  start_with("--snapshot --compress");
  Process emitter = start_emitter();
  for (int round = 0; round < 2; ++round) {
    emitter.ask("info 100");
    expect_run(exported(archive("snapshot record")).numbers(), 0, 100 * (round + 1));
  }
  expect_run(numbers_of(lines("--event emitter:*")), 0, 200);
}

TEST_F(Formats, AWindowOfACompressedTraceIsFoundBySeeking) {
  record("--compress --subbuf-size 16k --num-subbuf 256", "emitter info 50000");
  const std::vector<nlohmann::json> all = lines("--event emitter:*");
  const std::string window = fmt::format("--begin {} --end {}", all[30000]["time_ns"].dump(),
                                         all[30100]["time_ns"].dump());
  const std::vector<int64_t> numbers = numbers_of(lines("--event emitter:* " + window));
  EXPECT_THAT(numbers, testing::IsSupersetOf({30000, 30100}));
  EXPECT_LT(numbers.size(), 120);
  EXPECT_EQ(exported("trace", window).numbers(), numbers);
}

TEST_F(Formats, DamageCostsOnlyItsFrame) {
  start_with("--compress", "--subbuf-size 16k --num-subbuf 256");
  start_pinned_emitter().ask("info 50000");
  ok("destroy");
  const std::string file = largest_frames();
  std::fstream(file).seekp(static_cast<std::streamoff>(fs::file_size(file) / 2)) << "damage";
  fs::resize_file(file, fs::file_size(file) - 3);
  const Result result = ok("view trace --count --event emitter:*");
  EXPECT_THAT(result.err, HasSubstr(fs::path(file).filename()));
  EXPECT_THAT(std::stoi(result.out), AllOf(testing::Gt(45000), testing::Lt(50000)));
}

TEST_F(Formats, FollowReadsWhatIsAlreadyCompressed) {
  start_with("--compress", "--switch-timer 2ms");
  Process emitter = start_emitter();
  emitter.ask("info 3");
  ok("rotate");
  emitter.ask("info 2");
  Process follower(tracer_command({"view", "--follow", "--event", "emitter:*"}));
  for (int number = 0; number < 6; ++number) {
    if (number == 5) emitter.ask("info 1");
    EXPECT_THAT(follower.read_line(), HasSubstr(fmt::format("number = {}", number)));
  }
  ok("destroy");
}

TEST_F(Formats, ExportCutsATraceDownAndSaysSo) {
  record("--context vtid", "emitter info 1000 warning 10 info 1000");
  const Trace cut = exported("trace", "--event emitter:* --filter number>=995&&number<1012");
  expect_run(cut.numbers(), 995, 17);
  EXPECT_THAT(cut.state, IsEmpty());
  const std::vector<Event> warnings = read_trace(path("trace")).named("emitter:warning");
  EXPECT_EQ(cut.named("emitter:warning").at(9).time, warnings.at(9).time);
  expect_refusal("export trace --format ctf -o copy1", 1, "copy1");
}

}  // namespace
}  // namespace tracer::test
