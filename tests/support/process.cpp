#include "tests/support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::test {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
    read_end.reset(ends[0]);
    write_end.reset(ends[1]);
  }
  Fd read_end;
  Fd write_end;
};

bool become(uid_t user) {
  return user == geteuid() ||
         (setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0);
}

[[noreturn]] void execute(Command& command, const Fd& input, const Fd& output, const Fd& errors) {
  dup2(input.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(errors.get(), STDERR_FILENO);
  // A shell that starts the tests in the background leaves some of these ignored.
  for (const int number : {SIGPIPE, SIGINT, SIGQUIT, SIGHUP}) std::signal(number, SIG_DFL);
  for (const auto& [name, value] : command.environment) {
    if (value) {
      setenv(name.c_str(), value->c_str(), 1);
    } else {
      unsetenv(name.c_str());
    }
  }
  std::vector<char*> arguments(command.arguments.size() + 1);
  for (size_t i = 0; i < command.arguments.size(); ++i) arguments[i] = command.arguments[i].data();
  if (become(command.user.value_or(geteuid())) &&
      (command.folder.empty() || chdir(command.folder.c_str()) == 0)) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // after the change of user, which clears it
    execvp(command.arguments.front().c_str(), arguments.data());
  }
  std::perror(arguments[0]);
  _exit(127);
}

int milliseconds_until(uint64_t deadline) {
  const uint64_t now = monotonic_ns();
  return now < deadline ? static_cast<int>((deadline - now) / millisecond) : 0;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  return stream << "status " << result.status << "\nstdout:\n"
                << result.out << "stderr:\n"
                << result.err;
}

Process::Process(Command command)
    : command_(std::move(command)), errors_(memfd_create("stderr", MFD_CLOEXEC)) {
  std::signal(SIGPIPE, SIG_IGN);
  Pipe input;
  Pipe output;
  // Descendants share the file, and must not write over one another.
  if (fcntl(errors_.get(), F_SETFL, O_APPEND) != 0) fail_errno("cannot make a file in memory");
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start {}", command_.arguments.front());
  if (pid_ == 0) execute(command_, input.read_end, output.write_end, errors_);
  handle_ = open_process(pid_);
  if (!handle_) fail_errno("cannot watch {}", command_.arguments.front());
  input_ = std::move(input.write_end);
  output_ = std::move(output.read_end);
}

Process::~Process() {
  if (!handle_) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() const { return handle_ && !ends_within(handle_, 0); }

void Process::signal(int number) const { send_signal(handle_, number); }

void Process::write_line(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  if (write(input_.get(), text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    fail("{} takes no more input\n{}", command_.arguments.front(), errors_so_far());
  }
}

// Ends with the process and not with the pipe, which a descendant may keep open.
bool Process::read_more(uint64_t deadline) {
  while (handle_) {
    std::array<pollfd, 2> watched{{{output_.get(), POLLIN, 0}, {handle_.get(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), milliseconds_until(deadline)) == 0) {
      fail("timed out waiting for: {}\n{}{}", join(command_.arguments, " "), unread_.substr(taken_),
           errors_so_far());
    }
    // Asked again, because the last output may have come between poll's two checks.
    if (poll(watched.data(), 1, 0) == 1) {
      std::array<char, 65536> block;
      const ssize_t size = read(output_.get(), block.data(), block.size());
      if (size > 0) {
        unread_.erase(0, std::exchange(taken_, 0));
        unread_.append(block.data(), static_cast<size_t>(size));
        return true;
      }
      output_.reset();
    } else if (watched[1].revents != 0) {
      break;
    }
  }
  return false;
}

std::optional<std::string> Process::next_line() {
  const uint64_t deadline = monotonic_ns() + command_.timeout_ns;
  do {
    const size_t end = unread_.find('\n', taken_);
    if (end != std::string::npos) {
      const size_t start = std::exchange(taken_, end + 1);
      return unread_.substr(start, end - start);
    }
  } while (read_more(deadline));
  return std::nullopt;
}

std::string Process::read_line() {
  std::optional<std::string> line = next_line();
  if (!line) fail("{} ended without an answer\n{}", command_.arguments.front(), errors_so_far());
  return std::move(*line);
}

std::string Process::ask(std::string_view line) {
  write_line(line);
  return read_line();
}

std::string Process::errors_so_far() const {
  return read_file(fmt::format("/proc/self/fd/{}", errors_.get())).value_or("");
}

Result Process::wait() {
  input_.reset();
  const uint64_t deadline = monotonic_ns() + command_.timeout_ns;
  while (read_more(deadline)) {
  }
  int status = 0;
  if (waitpid(pid_, &status, 0) != pid_) fail_errno("cannot wait for process {}", pid_);
  handle_.reset();
  Result result{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                unread_.substr(taken_), errors_so_far()};
  if (has_sanitizer_report(result.err)) fail("{}\n{}", join(command_.arguments, " "), result.err);
  return result;
}

Result run(Command command) { return Process(std::move(command)).wait(); }

Result run_ok(const Command& command) {
  Result result = run(command);
  if (result.status != 0) {
    fail("{}\nended with status {}\n{}{}", join(command.arguments, " "), result.status, result.out,
         result.err);
  }
  return result;
}

uid_t ordinary_user() {
  constexpr uid_t nobody = 65534;
  return geteuid() == 0 ? nobody : geteuid();
}

bool has_sanitizer_report(std::string_view text) {
  return text.find("Sanitizer:") != std::string_view::npos ||
         text.find(": runtime error: ") != std::string_view::npos;
}

Fd open_process(pid_t pid) { return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

bool ends_within(const Fd& process, uint64_t timeout_ns) {
  pollfd watched{process.get(), POLLIN, 0};
  return !process || poll(&watched, 1, static_cast<int>(timeout_ns / millisecond)) == 1;
}

void send_signal(const Fd& process, int number) {
  syscall(SYS_pidfd_send_signal, process.get(), number, nullptr, 0);
}

void freeze(pid_t pid) {
  send_signal(open_process(pid), SIGSTOP);
  const auto is_stopped = [](const std::filesystem::path& task) {
    return read_file(task / "stat").value_or(") T ").find(") T ") != std::string::npos;
  };
  const std::string tasks = fmt::format("/proc/{}/task", pid);
  if (!eventually(
          [&] { return std::all_of(std::filesystem::directory_iterator(tasks), {}, is_stopped); }))
    fail("process {} does not stop", pid);
}

Frozen::~Frozen() { send_signal(process_, SIGCONT); }

}  // namespace tracer::test
