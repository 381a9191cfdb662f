#pragma once

// Real users, the group "tracing" and the system's daemon, on a machine that sees none of it: the
// test has mount and network namespaces of its own, with an empty /run and its own /etc/group.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <list>

#include "lib/base/error.h"
#include "lib/protocol/rendezvous.h"
#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {

class UsersTest : public CommandTest {
 protected:
  static constexpr uid_t root = 0;
  static constexpr uid_t alice = 61001;
  static constexpr uid_t bob = 61002;
  // These two have "tracing" as a supplementary group.
  static constexpr uid_t member = 61003;
  static constexpr uid_t colleague = 61004;
  static constexpr gid_t tracing = 61100;

  void SetUp() override {
    if (geteuid() != root) GTEST_SKIP() << "only root can act as other users";
    if (home().starts_with("/run/")) GTEST_SKIP() << "TMPDIR lies in /run, which the test hides";
    if (unshare(CLONE_NEWNS | CLONE_NEWNET) != 0) GTEST_SKIP() << "this root gets no namespaces";
    has_namespaces_ = true;
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("tmpfs", "/run", "tmpfs", 0, "mode=755") != 0) {
      GTEST_SKIP() << "this root may not mount";
    }
    std::ofstream("/run/group") << "root:x:0:\ntracing:x:" << tracing << ":\n";
    ASSERT_EQ(chmod("/run/group", 0644), 0);
    ASSERT_EQ(mount("/run/group", "/etc/group", nullptr, MS_BIND, nullptr), 0);
    // The machine's own saved sessions must not be started.
    if (std::filesystem::exists("/etc/tracer")) {
      ASSERT_EQ(mount("tmpfs", "/etc/tracer", "tmpfs", 0, "mode=755"), 0);
    }
    for (const uid_t user : {root, alice, bob, member, colleague}) {
      make_folder(home_of(user), user, user, 0755);
    }
    use_ordinary_user();  // for its copies of the programs
  }

  void TearDown() override {
    for (Process& daemon : daemons_) {
      daemon.signal(SIGTERM);
      EXPECT_NO_THROW(EXPECT_EQ(daemon.wait().status, 0));
    }
    if (!has_namespaces_) return;
    EXPECT_EQ(setns(mounts_.get(), CLONE_NEWNS), 0);
    EXPECT_EQ(setns(network_.get(), CLONE_NEWNET), 0);
    EXPECT_EQ(fchdir(directory_.get()), 0);
  }

  static std::string home_of(uid_t user) { return "/run/home" + std::to_string(user); }

  static void make_folder(const std::string& name, uid_t user, gid_t group, mode_t mode) {
    if (mkdir(name.c_str(), 0) != 0 || chown(name.c_str(), user, group) != 0 ||
        chmod(name.c_str(), mode) != 0) {
      fail_errno("cannot make {}", name);
    }
  }

  static void plant_link(const std::string& target, const std::string& name, uid_t user) {
    if (symlink(target.c_str(), name.c_str()) != 0 || lchown(name.c_str(), user, user) != 0) {
      fail_errno("cannot make {}", name);
    }
  }

  // In the user's home, and without TRACER_HOME unless one is given.
  [[nodiscard]] Command as(uid_t user, Arguments arguments,
                           std::optional<std::string> tracer_home = {}) const {
    const bool is_member = user == member || user == colleague;
    if (is_member) {
      arguments.insert(arguments.begin(),
                       {"setpriv", fmt::format("--reuid={}", user), fmt::format("--regid={}", user),
                        fmt::format("--groups={}", tracing)});
    }
    Command result = command(std::move(arguments));
    result.user = is_member ? root : user;
    result.folder = home_of(user);
    result.environment["HOME"] = home_of(user);
    result.environment[rendezvous::home_variable] = std::move(tracer_home);
    return result;
  }

  [[nodiscard]] Command tracer_as(uid_t user, std::string_view line,
                                  std::optional<std::string> tracer_home = {}) const {
    Arguments arguments = split(line, ' ');
    arguments.insert(arguments.begin(), tool("tracer"));
    return as(user, arguments, std::move(tracer_home));
  }

  void ok_as(uid_t user, const std::vector<std::string_view>& lines,
             const std::optional<std::string>& tracer_home = {}) const {
    for (const std::string_view line : lines) run_ok(tracer_as(user, line, tracer_home));
  }

  static void expect_failure(const Command& refused, const std::string& cause) {
    const Result result = run(refused);
    EXPECT_EQ(result.status, 1) << join(refused.arguments, " ");
    EXPECT_THAT(result.err, HasSubstr(cause));
  }

  // Root's is the system's, unless it has a TRACER_HOME.
  void start_daemon(uid_t user, const std::optional<std::string>& tracer_home = {}) {
    const Process& daemon = daemons_.emplace_back(as(user, {tool("tracer-sessiond")}, tracer_home));
    if (!eventually([&] { return run(tracer_as(user, "daemon status", tracer_home)).status == 0; }))
      fail("the daemon did not start\n{}", daemon.errors_so_far());
  }

 private:
  Fd mounts_{open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)};
  Fd network_{open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
  Fd directory_{open(".", O_PATH | O_CLOEXEC)};
  bool has_namespaces_ = false;
  std::list<Process> daemons_;
};

}  // namespace tracer::test
