// Random commands, kills, stalls, full disks and limits against many writers. Afterwards every
// event is in the trace or counted. TRACER_TEST_SEED chooses other faults.

#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>
#include <list>
#include <map>
#include <random>
#include <set>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "tests/end_to_end/capture_fixture.h"
#include "tests/support/small_disk.h"

namespace tracer::test {
namespace {

using SeedAndRing = std::tuple<unsigned, bool>;

class RandomFaults : public CaptureTest, public testing::WithParamInterface<SeedAndRing> {
 protected:
  void SetUp() override {
    if (!SmallDisk::is_available()) GTEST_SKIP() << "a file system of its own takes root";
    disk_.emplace(path("trace"));
    const char* other = getenv("TRACER_TEST_SEED");
    random_.seed(std::get<0>(GetParam()) + (other != nullptr ? 1000 * std::stoul(other) : 0));
    if (std::get<1>(GetParam())) set_variable("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
    ok_each({"create other -o other", "enable -u tallied:* --filter number<100",
             "create s -o trace", "enable-channel -u c --subbuf-size 4k --num-subbuf 8",
             "enable -u -c c tallied:*", "start"});
    while (writers_.size() < 8) add_writer();
  }

  void add_writer() {
    const std::string tally = path(fmt::format("tally-{}", tallies_++));
    std::ofstream(tally) << std::string(16, '\0');
    writers_.push_back(start_program("tallied", {tally}));
  }

  auto any_writer() { return std::next(writers_.begin(), random_() % writers_.size()); }

  // It may fail, but it must answer, and say why.
  void run_any_command() {
    static constexpr std::array<std::string_view, 16> lines{"rotate s",
                                                            "rotate s",
                                                            "rotate s",
                                                            "status s",
                                                            "list",
                                                            "start other",
                                                            "stop other",
                                                            "clear other",
                                                            "rotate other",
                                                            "view s --count",
                                                            "enable -u -s s -c c unused:*",
                                                            "disable-event -u -s s -c c unused:*",
                                                            "regenerate metadata -s s",
                                                            "regenerate statedump -s s",
                                                            "enable-rotation -s s --size 64k",
                                                            "disable-rotation -s s --size"};
    const std::string_view line = lines[random_() % lines.size()];
    const Result result = tracer(split(line, ' '));
    history_ += fmt::format("{} -> {} {}\n", line, result.status, result.err.substr(0, 200));
    EXPECT_TRUE(result.status == 0 || (result.status == 1 && !result.err.empty())) << history_;
  }

  void run_under_limit(pid_t process, __rlimit_resource resource, rlim_t value) {
    // UBSan needs a pipe to check an object's type, and without one it reports the object.
    if (is_sanitized_build && resource == RLIMIT_NOFILE) return run_any_command();
    rlimit before{};
    prlimit(process, resource, nullptr, &before);
    const rlimit lower{value, before.rlim_max};
    prlimit(process, resource, &lower, nullptr);
    history_ += fmt::format("limit {} of {} to {}\n", static_cast<int>(resource), process, value);
    run_any_command();
    sleep_ns(random_() % (20 * millisecond));
    prlimit(process, resource, &before, nullptr);
  }

  void stall(pid_t process) {
    const Frozen frozen(process);
    sleep_ns(random_() % (60 * millisecond));
  }

  void cause_any_fault() {
    const unsigned choice = random_() % 16;
    history_ += fmt::format("fault {}\n", choice);
    switch (choice) {
      case 0:
        writers_.erase(any_writer());
        return add_writer();
      case 1:
        return replace_consumer();
      case 2:
        return stall(any_writer()->pid());
      case 3:
        return stall(consumer_pid());
      case 4:
        return stall(*daemon_pid());
      case 5:
      case 6:
        return disk_->set_full(choice == 5);
      case 7:
        return run_under_limit(consumer_pid(), RLIMIT_FSIZE, 4096 + random_() % 8192);
      case 8:
        return run_under_limit(consumer_pid(), RLIMIT_NOFILE, 8 + random_() % 24);
      case 9:
        return run_under_limit(*daemon_pid(), RLIMIT_NOFILE, 32 + random_() % 32);
      default:
        return run_any_command();
    }
  }

  // Of the events that were begun, and of those that were finished. They differ by killed writers.
  std::pair<uint64_t, uint64_t> end_writers() {
    for (Process& writer : writers_) EXPECT_EQ(writer.wait().status, 0);
    std::pair<uint64_t, uint64_t> sums;
    for (int number = 0; number < tallies_; ++number) {
      const std::string counts = read_file(path(fmt::format("tally-{}", number))).value();
      sums.first += load_unaligned<uint64_t>(counts.data());
      sums.second += load_unaligned<uint64_t>(&counts[8]);
    }
    return sums;
  }

  std::optional<SmallDisk> disk_;
  std::mt19937 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): SetUp seeds it
  std::list<Process> writers_;
  int tallies_ = 0;
  std::string history_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFaults,
                         testing::Combine(testing::Values(1, 2), testing::Bool()));

TEST_P(RandomFaults, LeaveEveryEventRecordedOrCounted) {
  for (int step = 0; step < (is_sanitized_build ? 30 : 120); ++step) cause_any_fault();
  const auto [begun, finished] = end_writers();
  const nlohmann::json session = json_of("destroy s")["sessions"][0];
  SCOPED_TRACE(history_ + session["warnings"].dump());

  uint64_t recorded = 0;
  std::map<int64_t, std::set<int64_t>> numbers;
  Loss loss = for_each_event(path("trace"), [&](const Event& event) {
    ++recorded;
    ASSERT_TRUE(numbers[event.fields.number("pid")].insert(event.fields.number("number")).second);
  });
  // A chunk that never had room for a single packet cannot count, and then the session says so.
  const std::string warnings = session["warnings"].dump();
  constexpr std::string_view unshown = "the trace does not show ";
  if (const size_t at = warnings.find(unshown); at != std::string::npos)
    loss.discarded_events += std::stoull(warnings.substr(at + unshown.size()));
  EXPECT_GT(recorded, 0);
  EXPECT_THAT(recorded + loss.discarded_events, AllOf(testing::Ge(finished), testing::Le(begun)));
  EXPECT_EQ(loss.discarded_packets, 0);
  EXPECT_EQ(session["totals"]["events"], recorded);
  EXPECT_EQ(session["totals"]["lost_events"], loss.discarded_events);
}

}  // namespace
}  // namespace tracer::test
