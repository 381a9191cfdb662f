#include <fcntl.h>
#include <fmt/format.h>

#include <future>
#include <thread>

#include "lib/base/file.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using testing::Contains;

class StateDump : public KernelTest {
 protected:
  void dump(pid_t pid) {
    start_session_for(pid, {"sched_process_exit"});
    state_ = stop_and_read().state;
  }

  // The fields of each lttng_statedump_`name`.
  [[nodiscard]] std::vector<Fields> dumped(const std::string& name) const {
    std::vector<Fields> found;
    for (const Event& event : state_) {
      if (event.name == "lttng_statedump_" + name) found.push_back(event.fields);
    }
    return found;
  }

  [[nodiscard]] const std::vector<Event>& state() const { return state_; }

 private:
  std::vector<Event> state_;
};

TEST_F(StateDump, HoldsTheTrackedProcessAndNoOther) {
  const Process workload = start_workload();
  const Process other = start_workload();
  dump(workload.pid());
  ASSERT_THAT(state(), Not(IsEmpty()));
  EXPECT_EQ(state().front().name, "lttng_statedump_start");
  EXPECT_EQ(state().back().name, "lttng_statedump_end");
  const std::vector<Fields> threads = dumped("process_state");
  ASSERT_THAT(threads, Not(IsEmpty()));
  for (const Fields& thread : threads) {
    EXPECT_EQ(thread.number("pid"), workload.pid());
    EXPECT_EQ(thread.number("ppid"), getpid());
    EXPECT_EQ(thread.number("type"), 0);
  }
  EXPECT_EQ(threads.front().text("name"), "kernel_workload");
}

TEST_F(StateDump, HoldsEachThreadUnderItsOwnName) {
  constexpr const char* name = "a) R 1 (\"b\nc";
  std::promise<pid_t> started;
  std::promise<void> finished;
  const std::jthread thread([&started, done = finished.get_future()] {
    pthread_setname_np(pthread_self(), name);
    started.set_value(gettid());
    done.wait();
  });
  // Breaking the promise lets the thread go, whichever way the test ends.
  const std::promise<void> releases_thread = std::move(finished);
  const pid_t tid = started.get_future().get();
  dump(getpid());
  std::map<int64_t, Fields> threads;
  for (const Fields& fields : dumped("process_state")) threads[fields.number("tid")] = fields;
  EXPECT_TRUE(threads.contains(getpid()));
  EXPECT_EQ(threads.at(tid).text("name"), name);
  EXPECT_EQ(threads.at(tid).number("ppid"), getppid());
}

TEST_F(StateDump, HoldsOpenFiles) {
  const std::string name = path("a \"file\"\n");
  const Fd file(open(name.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  dump(getpid());
  std::map<int64_t, Fields> files;
  for (const Fields& fields : dumped("file_descriptor")) files[fields.number("fd")] = fields;
  const Fields& found = files.at(file.get());
  EXPECT_EQ(found.text("filename"), std::filesystem::canonical(name));
  EXPECT_EQ(found.number("flags") & (O_ACCMODE | O_APPEND), O_WRONLY | O_APPEND);
  EXPECT_EQ(found.number("fmode"), 2);
  EXPECT_EQ(found["file_table_address"], dumped("process_state").at(0)["file_table_address"]);
}

TEST_F(StateDump, MapsInnerIdsToOuterOnes) {
  Process contained(command({"unshare", "--pid", "--kill-child", program("kernel_workload")}));
  contained.read_line();
  const pid_t pid =
      std::stoi(read_file(fmt::format("/proc/{0}/task/{0}/children", contained.pid())).value());
  dump(pid);
  std::vector<std::vector<int64_t>> levels;
  for (const Fields& ids : dumped("process_pid_ns")) {
    if (ids.number("tid") != pid) continue;
    levels.push_back({ids.number("ns_level"), ids.number("vtid"), ids.number("vpid"),
                      ids.number("vppid"), ids.number("ns_inum")});
  }
  EXPECT_THAT(
      levels,
      ElementsAre(ElementsAre(1, 1, 1, 0, inode_of(fmt::format("/proc/{}/ns/pid", pid))),
                  ElementsAre(0, pid, pid, contained.pid(), inode_of("/proc/self/ns/pid"))));
}

TEST_F(StateDump, NamesTheBlockDevices) {
  const std::vector<std::string> lines = split(read_file("/proc/diskstats").value_or(""), '\n');
  if (lines.empty()) GTEST_SKIP() << "this machine has no block device";
  dump(getpid());
  std::vector<std::string> devices;
  for (const Fields& device : dumped("block_device")) {
    const int64_t number = device.number("dev");
    devices.push_back(
        fmt::format("{} {} {}", number >> 20, number & 0xfffff, device.text("diskname")));
  }
  std::vector<std::string> columns = split(lines.front(), ' ');
  columns.resize(3);
  EXPECT_THAT(devices, Contains(join(columns, " ")));
}

}  // namespace
}  // namespace tracer::test
