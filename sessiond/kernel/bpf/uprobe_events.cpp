#include "sessiond/kernel/bpf/uprobe_events.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <random>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "sessiond/kernel/system/tracefs.h"

namespace tracer::sessiond::bpf {
namespace {

// The remover reads the pipe as its standard input, and has tracefs in place of its output.
constexpr int removers_tracefs = STDOUT_FILENO;

// Without O_APPEND, opening the file would remove everyone's probes.
bool send_line(int tracefs, const std::string& line) {
  const Fd file(openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && write(file.get(), line.data(), line.size()) >= 0;
}

}  // namespace

void UprobeEvents::start() {
  std::random_device random;
  system_ = fmt::format("{}{:08x}{:08x}", kernel::own_system_prefix, random(), random());
  tracefs_ = kernel::mount_tracefs(true);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  const Fd reading(ends[0]);
  Fd writing(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, reading.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, tracefs_.get(), removers_tracefs);
  std::array<std::string, 3> words{"tracer-detach", std::string(remover_option), system_};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start tracer-detach", error);
  waitpid(child, nullptr, 0);
  remover_ = std::move(writing);
}

uint32_t UprobeEvents::define(const kernel::Uprobe& probe) {
  if (!remover_) start();
  // The kernel would end a path at its first space.
  const Fd file(open(probe.path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) fail_errno("cannot open {}", in_quotes(probe.path));
  if (write(remover_.get(), "p", 1) != 1) fail_errno("tracer-detach has ended");
  const std::string name = fmt::format("{}/p{}", system_, count_++);
  if (!send_line(tracefs_.get(),
                 fmt::format("{}:{} /proc/self/fd/{}:{:#x}({:#x})\n", probe.on_return ? 'r' : 'p',
                             name, file.get(), probe.offset, probe.semaphore_offset)))
    fail_errno("the kernel refuses the probe");
  const auto id = read_file(fmt::format("/proc/self/fd/{}/events/{}/id", tracefs_.get(), name));
  if (!id) fail_errno("cannot find the probe in tracefs");
  return std::stoul(*id);
}

int UprobeEvents::run_remover(const std::string& system) {
  prctl(PR_SET_NAME, "tracer-detach");
  for (const int ignored : {SIGTERM, SIGINT, SIGHUP}) (void)signal(ignored, SIG_IGN);
  close(STDERR_FILENO);
  if (!system.starts_with(kernel::own_system_prefix) || fork() != 0) return 0;
  uint64_t count = 0;
  for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) == 1;) ++count;
  // A probe is busy until the kernel has detached its program.
  const uint64_t deadline = monotonic_ns() + 600 * second;
  while (count-- > 0) {
    while (!send_line(removers_tracefs, fmt::format("-:{}/p{}\n", system, count)) &&
           errno == EBUSY && monotonic_ns() < deadline)
      sleep_ns(20 * millisecond);
  }
  return 0;
}

}  // namespace tracer::sessiond::bpf
