#include <cerrno>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using testing::Each;

using Syscalls = KernelTest;

// The paths given to access(), whether they came with the entry or just before the exit.
std::vector<std::string> accessed_paths(const Trace& trace) {
  std::vector<std::string> paths;
  for (const Event& event : trace.events) {
    if (event.name == "syscall_entry_access") paths.push_back(event.fields.text("filename"));
    if (event.name == "syscall_path" && !paths.empty() && paths.back().empty()) {
      paths.back() = event.fields.text("path");
    }
  }
  return paths;
}

std::string path_of_length(size_t length) { return '/' + std::string(length - 1, 'x'); }

TEST_F(Syscalls, EachCallGivesOneEntryAndOneExit) {
  constexpr int64_t calls = 1000;
  const Trace trace =
      record("--syscall lseek", {program("kernel_workload"), "seek", std::to_string(calls)});
  EXPECT_EQ(seeks(trace), counting(calls));
  EXPECT_EQ(numbers_of(trace, "syscall_exit_lseek", "ret"), counting(calls));
  EXPECT_THAT(numbers_of(trace, "syscall_entry_lseek", "fd"), Each(100));
  EXPECT_THAT(numbers_of(trace, "syscall_entry_lseek", "whence"), Each(SEEK_SET));
  const std::vector<Event> events = trace.named("*syscall_*");
  ASSERT_EQ(events.size(), 2 * calls);
  for (size_t i = 0; i < events.size(); ++i) {
    ASSERT_EQ(events[i].name, i % 2 == 0 ? "syscall_entry_lseek" : "syscall_exit_lseek") << i;
  }
  EXPECT_EQ(trace.discarded_events, 0);
}

TEST_F(Syscalls, PathsAreWholeEvenIfLongOrUntouched) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall access"});
  for (const char* request : {"path 20", "path 4000", "untouched 30", "untouched 4000"}) {
    workload.ask(request);
  }
  const Trace trace = stop_and_read();
  EXPECT_THAT(accessed_paths(trace), ElementsAre(path_of_length(20), path_of_length(4000),
                                                 path_of_length(30), path_of_length(4000)));
  const std::vector<Event> entries = trace.named("syscall_entry_access");
  ASSERT_EQ(entries.size(), 4);
  EXPECT_EQ(entries[0].fields.text("filename"), path_of_length(20));
  EXPECT_EQ(entries[1].fields.text("filename"), path_of_length(4000));
  EXPECT_THAT(numbers_of(trace, "syscall_entry_access", "mode"), Each(R_OK));
  EXPECT_THAT(numbers_of(trace, "syscall_exit_access", "ret"),
              ElementsAre(-ENOENT, -ENAMETOOLONG, -ENOENT, -ENAMETOOLONG));
}

TEST_F(Syscalls, A32BitCallFromA64BitProgramKeepsItsName) {
  if (run(command({program("kernel_workload"), "int80", "1"})).status != 0) {
    GTEST_SKIP() << "this kernel takes no 32-bit system calls";
  }
  const Trace trace = record("--syscall lseek,readv",
                             {program("kernel_workload"), "seek", "1", "int80", "2", "seek", "1"});
  EXPECT_THAT(trace.named("*readv"), IsEmpty());
  EXPECT_THAT(seeks(trace), ElementsAre(0, 3));
  EXPECT_THAT(numbers_of(trace, "syscall_exit_lseek", "ret"), ElementsAre(0, 3));
  EXPECT_THAT(numbers_of(trace, "compat_syscall_entry_lseek", "arg2"), ElementsAre(1, 2));
  EXPECT_THAT(numbers_of(trace, "compat_syscall_exit_lseek", "ret"), ElementsAre(1, 2));
}

TEST_F(Syscalls, A32BitProgramsCallsKeepTheirNames) {
  if (run(command({"sh", "-c", program("calls_i386")})).status != 0) {
    GTEST_SKIP() << "this kernel runs no 32-bit programs";
  }
  const Trace trace = record("--syscall *", {program("calls_i386")});
  std::vector<std::string> names;
  for (const Event& event : trace.named("*syscall_*")) names.push_back(event.name);
  // The exec begins as a 64-bit call and returns as a 32-bit one.
  EXPECT_THAT(names,
              ElementsAre(testing::EndsWith("syscall_exit_execve"), "compat_syscall_entry_getpid",
                          "compat_syscall_exit_getpid", "compat_syscall_entry_lseek",
                          "compat_syscall_exit_lseek", "compat_syscall_entry_exit"));
  EXPECT_THAT(numbers_of(trace, "compat_syscall_entry_lseek", "arg1"), ElementsAre(999));
  EXPECT_THAT(numbers_of(trace, "compat_syscall_entry_lseek", "arg2"), ElementsAre(7));
  EXPECT_THAT(numbers_of(trace, "compat_syscall_exit_lseek", "ret"), ElementsAre(-EBADF));
}

TEST_F(Syscalls, SortBetweenTheApplicationEventsAroundThem) {
  const size_t rounds = in_guest() ? 1000 : 20000;
  const Trace trace = record("--syscall lseek -u workload:*",
                             {program("kernel_workload"), "sandwich", std::to_string(rounds)});
  const std::vector<std::pair<std::string, std::string>> round = {{"workload:before", "number"},
                                                                  {"syscall_entry_lseek", "offset"},
                                                                  {"syscall_exit_lseek", "ret"},
                                                                  {"workload:after", "number"}};
  size_t seen = 0;
  for (const Event& event : trace.events) {
    const auto& [name, field] = round[seen % round.size()];
    ASSERT_EQ(event.name, name) << "event " << seen << " at " << event.time;
    ASSERT_EQ(event.fields.number(field), seen / round.size());
    ++seen;
  }
  EXPECT_EQ(seen, rounds * round.size());
}

}  // namespace
}  // namespace tracer::test
