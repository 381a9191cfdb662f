// What each release built and wrote, as tests/formats/capture kept it, must work today.

#include <tracer/abi/ring.h>

#include <set>

#include "lib/base/file.h"
#include "lib/protocol/application.h"
#include "lib/protocol/rendezvous.h"
#include "tests/end_to_end/capture_fixture.h"
#include "tests/support/raw_peer.h"

namespace tracer::test {
namespace {

class Release : public CommandTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    run_ok(command({"tar", "--no-same-owner", "--no-overwrite-dir", "-xf",
                    TRACER_SOURCE_FOLDER "/tests/formats/release-" + GetParam()}));
  }

  // Its program, with rules, contexts, a filter and a variable from today's daemon.
  void expect_program_recorded(const std::string& libraries, const Environment& environment = {}) {
#if !defined(__x86_64__)
    GTEST_SKIP() << "the programs are for x86-64";
#endif
    ok_each({"create s -o new", "add-context -u -t vpid",
             R"(enable -u filtered:order --filter number>=$var.limit&&path=="/shop/*")",
             "set --allow-set", "start"});
    Command launch = command({path("filtered")});
    launch.environment["LD_LIBRARY_PATH"] = libraries;
    launch.environment.insert(environment.begin(), environment.end());
    Process program(launch);
    program.read_line();
    program.ask("set 27");
    program.ask("orders 30");
    ok("stop");
    const Trace trace = read_trace(path("new"));
    ASSERT_THAT(trace.numbers(), ElementsAre(27, 28, 29));
    EXPECT_EQ(trace.events.front().contexts.number("vpid"), program.pid());
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Release, testing::Values("0.1.0.tar.gz", "0cba315.tar.xz"));

TEST_P(Release, ItsLibraryWorksWithTodaysDaemon) { expect_program_recorded(home()); }

TEST_P(Release, ItsLibraryWorksWithoutRseqAndNativeCode) {
  expect_program_recorded(home(),
                          {{"GLIBC_TUNABLES", "glibc.pthread.rseq=0"}, {"TRACER_NO_JIT", "1"}});
}

TEST_P(Release, ItsLibraryIsSaidToLackAggregates) {
  ok_each({"create other --no-output", "enable -u --all --aggregate count", "start"});
  expect_program_recorded(home());
  EXPECT_THAT(ok("stats other").err, HasSubstr("too old for --aggregate"));
}

TEST_P(Release, ItsProgramWorksWithTodaysLibrary) {
  if (is_sanitized_build) GTEST_SKIP() << "an outside program cannot link a sanitized library";
  expect_program_recorded(TRACER_BUILD_FOLDER "/lib");
}

TEST_P(Release, ItsTraceIsReadWhole) {
  const Trace trace = read_trace(path("trace"));
  const Result counted = ok("view trace --count");
  EXPECT_EQ(counted.err, "");
  EXPECT_EQ(std::stoull(counted.out), trace.events.size() + trace.state.size());
  EXPECT_THAT(ok("view trace --filter number==29").out, HasSubstr(R"(path = "/shop/29.html")"));
  EXPECT_THAT(ok("analyze syscalls trace").out, HasSubstr("write"));
}

TEST_P(Release, ItsSavedSessionRecords) {
  ok("load -i saved.tracer");
  Process program = start_program("filtered");
  program.read_line();
  program.ask("orders 30");
  ok("snapshot record taken");
  const Trace trace = read_trace(path("taken"));
  ASSERT_THAT(trace.numbers(), ElementsAre(28, 29));
  EXPECT_EQ(trace.events.front().contexts.text("procname"), "filtered");
}

// Of the releases whose archives have ring files and keys.
class ReleaseOutput : public Release {
 protected:
  void expect_keys_kept(const std::string& part) {
    set_variable("PATH", tool("") + ":" + getenv("PATH"));
    Command list = command({TRACER_SOURCE_FOLDER "/tests/formats/list-keys", part});
    list.timeout_ns = 240 * second;
    const std::vector<std::string> lines = split(run_ok(list).out, '\n');
    const std::set<std::string> today(lines.begin(), lines.end());
    const std::vector<std::string> released = split(read_file(path(part + ".keys")).value(), '\n');
    ASSERT_THAT(released, Not(IsEmpty()));
    for (const std::string& line : released) {
      // The only call there that failed was one of libtracer's own, which no longer counts.
      if (line == "analyze syscalls planted --json: .slowest[].error is str") continue;
      // Pointers were numbers there, which Perfetto rounded.
      if (glob_matches("*--format chrome: *.args.*", line) &&
          today.contains(line.substr(0, line.rfind(' ')) + " str"))
        continue;
      if (!today.contains(line)) ADD_FAILURE() << "no longer true: " << line;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Each, ReleaseOutput, testing::Values("0cba315.tar.xz"));

TEST_P(ReleaseOutput, ItsRingFilesAreRecovered) {
  ok("recover rings -o found");
  const Trace trace{{}, read_trace(path("found")).named("filtered:order"), {}};
  ASSERT_NO_FATAL_FAILURE(expect_run(trace.numbers(), 0, 30));
  EXPECT_EQ(trace.events.back().fields.text("path"), "/shop/29.html");
}

TEST_P(ReleaseOutput, ItsKeysAreKeptInAnalysesAndExports) { expect_keys_kept("reading"); }

#if defined(__x86_64__)  // as its program is
TEST_P(ReleaseOutput, ItsKeysAreKeptInSessionsAndTriggers) { expect_keys_kept("sessions"); }

TEST_P(ReleaseOutput, ItsKeysAreKeptForTheKernel) {
  if (geteuid() != 0) GTEST_SKIP() << "tracing the kernel takes root";
  expect_keys_kept("kernel");
}
#endif

using LaterRelease = CaptureTest;

TEST_F(LaterRelease, ItsConsumerIsNotStartedByADaemonThatOutlivedTheUpgrade) {
  for (const char* name : {"tracer", "tracer-sessiond", "tracer-consumerd"})
    std::filesystem::copy(tool(name), path(name));
  run_ok(command({path("tracer"), "daemon", "start"}));
  start_session();
  std::filesystem::remove(path("tracer-consumerd"));
  std::filesystem::copy("/bin/false", path("tracer-consumerd"));
  replace_consumer();
  emit("info 2");
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(0, 1));
}

TEST_F(LaterRelease, ItsProgramIsExplainedByStatus) {
  start_session();
  for (const auto& [protocol, ring] :
       {std::pair<uint32_t, uint32_t>(application::protocol_version + 1, TRACER_RING_VERSION),
        {application::protocol_version, TRACER_RING_VERSION + 1}}) {
    std::string bytes;
    application::Message(bytes, application::Kind::hello)
        .value(application::Hello{protocol, ring, getpid(), getuid(), getgid(), 0})
        .text("newer")
        .text("newer");
    application::Message(bytes, application::Kind::sync).value(uint64_t{1});
    const RawPeer program(path(rendezvous::folder_in_home), rendezvous::application_socket);
    program.send(bytes);
    ASSERT_NE(program.receive(), "");
    const Result status = ok("status");
    EXPECT_THAT(status.out + status.err, AllOf(HasSubstr("newer"), HasSubstr("upgrade"),
                                               HasSubstr("protocol " + std::to_string(protocol) +
                                                         " and ring " + std::to_string(ring))));
  }
}

}  // namespace
}  // namespace tracer::test
