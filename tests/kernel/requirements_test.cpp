#include "lib/base/file.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class Requirements : public KernelTest {
 protected:
  // Records a fork through a tracepoint that only tracefs describes.
  Command recording() {
    return record_command("-k task_newtask", {program("kernel_workload"), "child", "1"});
  }

  // In a mount namespace of its own, which the daemon inherits. The script calls it as "$@".
  Result record_within(const std::string& script) {
    Command recorder = recording();
    recorder.arguments.insert(recorder.arguments.begin(),
                              {"unshare", "--mount", "sh", "-ec", script, "sh"});
    return run(recorder);
  }

  static void expect_one_line(const Result& result, const char* cause, const char* remedy) {
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, AllOf(HasSubstr(cause), HasSubstr(remedy)));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }
};

TEST_F(Requirements, TracefsIsMountedPrivately) {
  const Result result =
      record_within("umount --all --lazy --types tracefs,debugfs; \"$@\" >&2; cat /proc/mounts");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr("/proc"), Not(HasSubstr("tracefs"))));
  EXPECT_THAT(read_trace(path("trace")).named("task_newtask"), Not(IsEmpty()));
}

TEST_F(Requirements, MissingBtfGetsOneLine) {
  if (backend() != "bpf") GTEST_SKIP() << "only the eBPF back end needs BTF";
  expect_one_line(record_within("mount -t tmpfs none /sys/kernel/btf; \"$@\""), "BTF",
                  "CONFIG_DEBUG_INFO_BTF");
}

TEST_F(Requirements, MissingPrivilegeGetsOneLine) {
  use_ordinary_user();
  expect_one_line(run(recording()), "CAP_", "root");
}

TEST_F(Requirements, WhatNeedsMoreThanCapBpfAndCapPerfmonSaysSo) {
  if (backend() != "bpf") GTEST_SKIP() << "the module always needs CAP_SYS_ADMIN";
  const auto record_without_admin = [&](const std::string& options) {
    Command recorder = record_command(options, {"true"});
    recorder.arguments.insert(recorder.arguments.begin(),
                              {"unshare", "--mount", "sh", "-c",
                               R"(mount -t tracefs none /sys/kernel/tracing 2>/dev/null
            exec setpriv --bounding-set -sys_admin "$@")",
                               "sh"});
    std::filesystem::remove_all(path("trace"));
    return run(recorder);
  };
  EXPECT_EQ(record_without_admin("-k sched_switch --syscall *").status, 0);
  expect_one_line(record_without_admin("--userspace-probe=" + program("probed") + ":weigh"),
                  "CAP_SYS_ADMIN", "root");
  if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid").value()) > 2)
    expect_one_line(record_without_admin("--sample=9"), "CAP_SYS_ADMIN", "perf_event_paranoid=2");
}

using Lockdown = Requirements;

TEST_F(Lockdown, GetsOneLine) {
  if (read_file("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") ==
      std::string::npos) {
    GTEST_SKIP() << "this kernel is not locked down; a guest is, once its other tests have run";
  }
  expect_one_line(run(recording()), "lockdown=confidentiality", "boot");
}

}  // namespace
}  // namespace tracer::test
