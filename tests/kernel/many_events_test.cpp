#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/kernel/fixture.h"
#include "tests/support/bpf_programs.h"

namespace tracer::test {
namespace {

class ManyEvents : public KernelTest {
 protected:
  std::string first_tracepoints(size_t count) {
    const nlohmann::json listing = nlohmann::json::parse(ok("list -k --json").out);
    std::vector<std::string> names;
    for (size_t i = 0; i < count; ++i) names.push_back(listing.at("events").at(i).at("name"));
    return fmt::format("{}", fmt::join(names, ","));
  }
};

TEST_F(ManyEvents, DestroyLeavesTheDetachingToTheBackground) {
  // A guest is too slow even to list them all.
  const size_t count = in_guest() ? 15 : 500;
  const std::string events = in_guest() ? "writeback_*" : first_tracepoints(count);
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek", events});
  const BpfPrograms programs = programs_held_by(daemon_pid().value());
  workload.ask("seek 3");
  ok_each({"stop", "destroy"});
  // The kernel takes a grace period or two for each of hundreds; a guest's few may be gone by now.
  if (backend() == "bpf" && !in_guest()) {
    EXPECT_GT(count_loaded(programs), 0);
  }
  if (backend() == "bpf") {
    EXPECT_GE(programs.size(), count);
  }
  workload.ask("seek 3");
  EXPECT_EQ(seeks(read_trace(path("trace"))), counting(3));
  EXPECT_TRUE(eventually_unloaded(programs));
}

}  // namespace
}  // namespace tracer::test
