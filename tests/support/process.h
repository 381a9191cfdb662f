#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/time.h"

namespace tracer::test {

// Only a broken test waits this long, so it is generous.
constexpr uint64_t default_timeout_ns = 60 * second;

using Arguments = std::vector<std::string>;
// Changes to the test's own environment; nullopt removes a variable.
using Environment = std::map<std::string, std::optional<std::string>>;

struct Command {
  Arguments arguments{};  // the first is looked up in PATH
  Environment environment{};
  std::optional<uid_t> user{};               // also the group; another user's takes root
  std::string folder{};                      // the working directory
  uint64_t timeout_ns = default_timeout_ns;  // for each wait, not for the process's life
};

struct Result {
  int status = 0;  // 128 + N after signal N, as in a shell
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Result& result);

// A child process. A time-out throws, which fails the test; the destructor kills what still runs.
class Process {
 public:
  explicit Process(Command command);
  Process(Process&& other) noexcept = default;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const;
  void signal(int number) const;

  void write_line(std::string_view line);
  // Without its newline; nullopt once the process has ended and all is read.
  std::optional<std::string> next_line();
  // Throws if the process ends first.
  std::string read_line();
  std::string ask(std::string_view line);
  [[nodiscard]] std::string errors_so_far() const;

  // Closes standard input and waits. `out` holds what no line call has taken. A sanitizer report
  // on standard error throws, since its exit status would pass for an expected failure.
  Result wait();

 private:
  bool read_more(uint64_t deadline);

  Command command_;
  pid_t pid_ = -1;
  Fd handle_;  // a pidfd, held until the child is reaped
  Fd input_;
  Fd output_;
  Fd errors_;  // a file in memory, so that the child never blocks on it
  std::string unread_;
  size_t taken_ = 0;
};

Result run(Command command);
// Throws unless the status is 0.
Result run_ok(const Command& command);

// The present user, or nobody if that is root.
uid_t ordinary_user();

bool has_sanitizer_report(std::string_view text);

// A pidfd, which goes on naming this process when its id is reused. Empty if there is none.
Fd open_process(pid_t pid);
bool ends_within(const Fd& process, uint64_t timeout_ns);
void send_signal(const Fd& process, int number);

// Returns once every thread has stopped. SIGSTOP alone wakes one thread, and the others work on
// until that one gets a CPU.
void freeze(pid_t pid);

// Stops a process for as long as it lives.
class Frozen {
 public:
  explicit Frozen(pid_t pid) : process_(open_process(pid)) { freeze(pid); }
  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;
  ~Frozen();

 private:
  Fd process_;
};

// Polls `condition`, and gives up with false.
template <typename Condition>
bool eventually(Condition condition, uint64_t timeout_ns = default_timeout_ns) {
  const uint64_t deadline = monotonic_ns() + timeout_ns;
  while (!condition()) {
    if (monotonic_ns() > deadline) return false;
    sleep_ns(5 * millisecond);
  }
  return true;
}

}  // namespace tracer::test
