// What each release built and wrote, as tests/formats/capture kept it, must work today.

#include <tracer/abi/ring.h>

#include "lib/protocol/application.h"
#include "lib/protocol/rendezvous.h"
#include "tests/end_to_end/capture_fixture.h"
#include "tests/support/raw_peer.h"

namespace tracer::test {
namespace {

class Release : public CommandTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    run_ok(command({"tar", "--no-same-owner", "--no-overwrite-dir", "-xzf",
                    TRACER_SOURCE_FOLDER "/tests/formats/release-" + GetParam() + ".tar.gz"}));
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
INSTANTIATE_TEST_SUITE_P(Each, Release, testing::Values("0.1.0"));

TEST_P(Release, ItsLibraryWorksWithTodaysDaemon) { expect_program_recorded(home()); }

TEST_P(Release, ItsLibraryWorksWithoutRseqAndNativeCode) {
  expect_program_recorded(home(),
                          {{"GLIBC_TUNABLES", "glibc.pthread.rseq=0"}, {"TRACER_NO_JIT", "1"}});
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
