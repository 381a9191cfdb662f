// Programs in namespaces and containers. What a test mounts, only its own processes see.

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <fstream>

#include "lib/base/trace_clock.h"
#include "lib/base/units.h"
#include "tests/end_to_end/host_fixture.h"

namespace tracer::test {
namespace {

// The test's own process moves, so every command follows.
class HostNamespaces : public HostTest {
 protected:
  void SetUp() override {
    if (unshare(CLONE_NEWNS | CLONE_NEWNET) != 0) GTEST_SKIP() << "making namespaces takes root";
    has_moved_ = true;
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  }

  void TearDown() override {
    if (!has_moved_) return;
    tracer({"daemon", "stop"});
    EXPECT_EQ(setns(network_.get(), CLONE_NEWNET), 0);
    EXPECT_EQ(setns(mounts_.get(), CLONE_NEWNS), 0);
    EXPECT_EQ(fchdir(folder_.get()), 0);
  }

  bool can_unshare(const std::string& option) {
    return run(command({"unshare", option, "true"})).status == 0;
  }

  static void expect_times_within(const Trace& trace, uint64_t begin, uint64_t end) {
    for (const Event& event : trace.events) {
      EXPECT_GE(event.time, begin);
      EXPECT_LE(event.time, end);
    }
  }

 private:
  Fd mounts_{open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)};
  Fd network_{open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
  Fd folder_{open(".", O_PATH | O_CLOEXEC)};
  bool has_moved_ = false;
};

TEST_F(HostNamespaces, ATinyDevShmIsNotUsed) {
  ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=1M"), 0);
  start_session();
  Process emitter = start_emitter();
  for (int event = 0; event < 600; ++event) emitter.ask("text 2000");
  EXPECT_THAT(std::vector(std::filesystem::directory_iterator("/dev/shm"), {}), IsEmpty());
  EXPECT_EQ(stop_and_read().numbers(), count_up(0, 600));
}

TEST_F(HostNamespaces, PidMountAndTimeNamespacesKeepTheTracesClock) {
  if (!can_unshare("--time")) GTEST_SKIP() << "this kernel has no time namespaces";
  start_recording();
  const uint64_t begin = trace_time();
  Process host(command({"unshare", "--pid", "--mount-proc", "--time", "--monotonic=86400",
                        "--kill-child", program("host_lives"), "serve"}));
  EXPECT_EQ(host.read_line(), "1");
  host.ask("1");
  expect_to_follow_rules(host);
  expect_clean_end(host);
  const Trace trace = read_steps();
  EXPECT_THAT(trace.numbers(), ElementsAre(1, 5));
  expect_times_within(trace, begin, trace_time());
}

TEST_F(HostNamespaces, AProgramMakesPidAndTimeNamespacesForItsChild) {
  if (!can_unshare("--time")) GTEST_SKIP() << "this kernel has no time namespaces";
  start_recording();
  const uint64_t begin = trace_time();
  Process host = start_program("host_lives", {"child_namespaces"});
  EXPECT_EQ(host.read_line(), "1");
  expect_to_follow_rules(host);
  expect_clean_end(host);
  const Trace trace = read_steps();
  EXPECT_THAT(trace.numbers(), ElementsAre(1, 2, 5, 9));
  expect_times_within(trace, begin, trace_time());
}

TEST_F(HostNamespaces, APausedProgramEntersAUserNamespace) {
  if (!can_unshare("--user")) GTEST_SKIP() << "user namespaces are not allowed";
  start_recording();
  Process host = start_program("host_lives", {"user_namespace"});
  host.read_line();
  expect_to_follow_rules(host);
  expect_clean_end(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2, 3, 5));
}

TEST_F(HostNamespaces, ADaemonWhoseUserIsNotMappedIsNotTrusted) {
  if (!can_unshare("--user")) GTEST_SKIP() << "user namespaces are not allowed";
  start_recording();
  run_ok(command({"unshare", "--user", program("host_lives"), "emit", "1"}));
  run_ok(command({"unshare", "--map-root-user", program("host_lives"), "emit", "2"}));
  EXPECT_THAT(read_steps().numbers(), ElementsAre(2));
}

TEST_F(HostNamespaces, Of256PossibleCpusOnlyThoseInUseCostMemoryUnderMlockall) {
  if (is_sanitized_build) GTEST_SKIP() << "the sanitizer makes mlockall do nothing";
  std::ofstream(path("possible")) << "0-255\n";
  ASSERT_EQ(mount(path("possible").c_str(), "/sys/devices/system/cpu/possible", nullptr, MS_BIND,
                  nullptr),
            0);
  ok_each({"create s -o trace", "enable-channel -u c --subbuf-size 256k --num-subbuf 4",
           "enable -u -c c host:*", "start"});
  Process host = start_program("host_real_time", {"locked"});
  const std::string mappings = "/proc/" + host.read_line() + "/map_files";
  struct stat rings {};
  for (const auto& mapping : std::filesystem::directory_iterator(mappings)) {
    if (std::filesystem::read_symlink(mapping).native().starts_with("/memfd:")) {
      ASSERT_EQ(stat(mapping.path().c_str(), &rings), 0);
    }
  }
  EXPECT_GE(rings.st_size, 256 * mebibyte);
  EXPECT_GE(rings.st_blocks * 512, mebibyte);
  EXPECT_LT(rings.st_blocks * 512, 3 * mebibyte);
  EXPECT_THAT(stop_and_read().events, Not(IsEmpty()));
}

TEST_F(HostNamespaces, AContainerReachesTheSystemDaemonThroughOneFolderAcrossARestart) {
  ASSERT_EQ(mount("tmpfs", "/run", "tmpfs", 0, "mode=755"), 0);
  set_variable("TRACER_HOME", std::nullopt);
  start_recording();
  constexpr const char* enter = R"(
    mkdir door && mount -n --bind /run/tracer door && mount -n -t tmpfs tmpfs /run &&
    mkdir /run/tracer && mount -n --move door /run/tracer && exec "$0" serve)";
  Process host(command({"unshare", "--mount", "--net", "--ipc", "--pid", "--mount-proc",
                        "--kill-child", "sh", "-c", enter, program("host_lives")}));
  EXPECT_EQ(host.read_line(), "1");
  host.ask("1");
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1));

  ok("daemon stop");
  ASSERT_TRUE(becomes(host, false));
  std::filesystem::remove_all(path("trace"));
  start_recording();
  ASSERT_TRUE(becomes(host, true));
  expect_to_follow_rules(host);
  expect_clean_end(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(5));
}

}  // namespace
}  // namespace tracer::test
