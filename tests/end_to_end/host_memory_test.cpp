// libtracer needs neither new memory nor the program's allocator, and makes only the system calls
// that the manual lists.

#include <regex>
#include <set>

#include "tests/end_to_end/host_fixture.h"

namespace tracer::test {
namespace {

class HostMemory : public HostTest {
 protected:
  void SetUp() override {
    if (is_sanitized_build) GTEST_SKIP() << "the sanitizer maps memory and replaces the allocator";
    start_recording();
  }

  std::set<std::string> system_calls_of(std::string_view name, const std::string& scenario) {
    run_ok(command({"strace", "-f", "-c", "-U", "name", "-o", "calls", program(name), scenario}));
    const std::string table = read_file(path("calls")).value();
    const std::regex call(R"(\n *([a-z_0-9]+) *(?=\n))");
    std::set<std::string> calls(std::sregex_token_iterator(table.begin(), table.end(), call, 1),
                                std::sregex_token_iterator());
    calls.erase("total");
    return calls;
  }
};

TEST_F(HostMemory, FirstEventsAreRecordedWhenNothingCanBeMapped) {
  run_program("host_memory", {"no_address_space"});
  EXPECT_THAT(read_steps().numbers(), testing::UnorderedElementsAreArray(count_up(1, 600)));
}

TEST_F(HostMemory, ThreadsThatEndLeaveNothingBehind) {
  run_program("host_memory", {"passing_threads"});
  EXPECT_EQ(read_steps().numbers(), count_up(1, 2000));
}

// tcmalloc has no fork handlers, so a child inherits the locks that other threads held.
TEST_F(HostMemory, AForkedChildLeavesALockedAllocatorAlone) {
  set_variable("LD_PRELOAD", "libtcmalloc_minimal_debug.so.4");
  const Result result = run_program("host_memory", {"busy_allocator"});
  set_variable("LD_PRELOAD", std::nullopt);
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(read_steps().numbers(), count_up(1, 200));
}

TEST_F(HostMemory, TheManualListsEverySystemCall) {
  ok("enable -u -c filtered host:* --filter number>0");
  const std::string manual = read_file(TRACER_SOURCE_FOLDER "/docs/hosts.md").value();
  const std::string section = manual.substr(manual.find("## System calls"));
  for (const auto& [name, scenario] :
       {std::pair{"host_memory", "passing_threads"}, {"host_lives", "exec"}}) {
    set_variable("TRACER_DISABLE", std::nullopt);
    std::set<std::string> calls = system_calls_of(name, scenario);
    set_variable("TRACER_DISABLE", "1");
    for (const std::string& own : system_calls_of(name, scenario)) calls.erase(own);
    EXPECT_TRUE(calls.contains("connect"));
    for (const std::string& call : calls) EXPECT_THAT(section, HasSubstr('`' + call + '`'));
  }
}

}  // namespace
}  // namespace tracer::test
