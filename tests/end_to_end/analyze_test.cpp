// The analyses of CPU time, calls, disks, faults and files, and the command around them.

#include <fmt/core.h>

#include <map>
#include <set>

#include "tests/end_to_end/analysis_fixture.h"
#include "tests/support/shared_traces.h"

namespace tracer::test {
namespace {

using Analyze = MadeTraceTest;

TEST_F(Analyze, CpuTimeIsClippedAndNestedInterruptsCountOnce) {
  made.at(0).switch_to(1).at(10).add("irq_softirq_entry", {{"vec", 3}});
  made.at(12)
      .add("irq_handler_entry", {{"irq", 9}, {"name", "card"}})
      .at(15)
      .add("irq_handler_exit");
  made.at(20)
      .add("irq_softirq_exit")
      .at(100)
      .switch_to(0)
      .at(130)
      .switch_to(2)
      .at(150)
      .add("other");
  const Json whole = analyze("cpu");
  EXPECT_EQ(whole["threads"][0]["cpu_ns"], 100'000);
  EXPECT_EQ(whole["threads"][0]["interrupted_ns"], 10'000);
  EXPECT_EQ(whole["threads"][1]["cpu_ns"], 20'000);
  EXPECT_EQ(whole["cpus"][0]["idle_ns"], 30'000);
  EXPECT_EQ(whole["cpus"][0]["irq_ns"], 3'000);
  EXPECT_EQ(row_with(whole["interrupts"], "name", "NET_RX")["total_ns"], 7'000);
  EXPECT_EQ(analyze("cpu", "--begin 40us")["threads"][0]["cpu_ns"], 60'000);
  EXPECT_EQ(analyze("cpu", "--begin 40us --end 70us")["threads"][0]["cpu_ns"], 30'000);
  EXPECT_EQ(analyze("cpu", "--tid 2")["threads"].size(), 1U);
  EXPECT_EQ(analyze("cpu", "--top 1")["threads_omitted"], 1);
}

TEST_F(Analyze, AReusedIdIsAnotherThreadAndANameIsTheLastOne) {
  made.at(0).switch_to(5).at(10).switch_to(1, 32);
  made.add("sched_process_fork", {{"parent_tid", 1}, {"child_tid", 5}, {"child_pid", 5}});
  made.switch_to(5);
  call("getpid", {}, 5);
  made.names[5] = "renamed";
  made.at(40).switch_to(0);
  const Json threads = analyze("cpu", "--tid 5")["threads"];
  EXPECT_EQ(row_with(threads, "comm", "t5")["cpu_ns"], 10'000);
  EXPECT_EQ(row_with(threads, "comm", "renamed")["cpu_ns"], 30'000);
  EXPECT_EQ(analyze("syscalls", "--comm ren*")["count"], 1);
  EXPECT_EQ(analyze("syscalls", "--comm t5")["count"], 0);
}

TEST_F(Analyze, CallsHavePercentilesErrorsAndArguments) {
  made.at(0).switch_to(1);
  for (int64_t number = 1; number <= 100; ++number) {
    made.at(number * 1000);
    enter("openat", {{"dfd", -100}, {"filename", fmt::format("/f{}", number)}});
    made.at(number * 1001);
    leave("openat", number % 10 == 0 ? -2 : 3);
  }
  const Json answer = analyze("syscalls");
  const Json calls = answer["syscalls"][0];
  EXPECT_EQ(calls["name"], "openat");
  EXPECT_EQ(calls["mean_ns"], 50'500);
  EXPECT_EQ(calls["p50_ns"], 50'000);
  EXPECT_EQ(calls["p99_ns"], 99'000);
  EXPECT_EQ(calls["errors"], 10);
  EXPECT_EQ(answer["slowest"][0]["arguments"], R"(dfd = -100, filename = "/f100")");
  EXPECT_EQ(answer["slowest"][0]["error"], "ENOENT");
  EXPECT_THAT(ok("analyze syscalls trace").out, HasSubstr("32.8 us  to  65.5 us  33  ####"));
}

TEST_F(Analyze, ARequestIsFollowedThroughMergesWorkersAndARequeue) {
  made.at(0).switch_to(1);
  call("open", {{"filename", "/data"}}, 3);
  enter("write", {{"fd", 3}});
  block("bio_queue", 108, 8);
  block("rq_insert", 108, 8);
  for (const auto& [sector, merge] : {std::pair(100, "bio_frontmerge"), {116, "bio_backmerge"}}) {
    block("bio_queue", sector, 8);
    block(merge, sector, 8);
  }
  made.at(5).switch_to(2, 2).at(10);
  block("rq_issue", 100, 24);
  block("rq_requeue", 100, 24);
  made.at(30);
  block("rq_issue", 100, 24);
  block("rq_issue", 1124, 8, 4);
  made.at(40);
  block("rq_complete", 1124, 8, 4);
  made.at(100);
  block("rq_complete", 100, 24);

  const Json answer = analyze("io");
  const Json device = answer["devices"][0];
  EXPECT_EQ(device["device"], "8:0");
  EXPECT_EQ(device["writes"], 1);
  EXPECT_EQ(device["write_bytes"], 24 * 512);
  EXPECT_EQ(device["read_bytes"], 8 * 512);
  EXPECT_EQ(device["max_depth"], 2);
  EXPECT_EQ(device["seek_histogram"].back()["from"], 256 * 1024);
  const Json slowest = answer["slowest"][0];
  EXPECT_EQ(slowest["tid"], 1);
  EXPECT_EQ(slowest["queued_ns"], 30'000);
  EXPECT_EQ(slowest["service_ns"], 70'000);
  EXPECT_EQ(slowest["syscall"], "write");
  EXPECT_EQ(slowest["file"], "/data");
  EXPECT_EQ(analyze("io", "--tid 2")["devices"][0]["writes"], 0);
}

TEST_F(Analyze, FaultsAreMajorWhenTheyReadAndTheirPagesAreFollowed) {
  constexpr int64_t base = 0x100000;
  constexpr int64_t page = 4096;
  made.at(0).switch_to(1);
  call("open", {{"filename", "/big"}}, 3);
  call("mmap", {{"len", 256 * page}, {"flags", 1}, {"fd", 3}, {"offset", 64 * page}}, base);
  const auto fault = [&](uint64_t time, int64_t address) {
    made.at(time).add("x86_exceptions_page_fault_user", {{"address", address}});
  };
  fault(10, base);
  for (int64_t index = 64; index < 128; index += 4)
    made.add("mm_filemap_add_to_page_cache", {{"i_ino", 7}, {"index", index}, {"order", 2}});
  made.at(20).switch_to(0, 2).at(100).add("irq_softirq_entry", {{"vec", 4}}).wake(1);
  made.add("irq_softirq_exit").at(110).switch_to(1);
  fault(200, base + 20 * page);
  fault(300, 0x10);
  made.declare("syscall_entry_unknown");

  const Json answer = analyze("faults");
  const Json file = row_with(answer["files"], "file", "/big");
  EXPECT_EQ(file["major"], 1);
  EXPECT_EQ(file["minor"], 1);
  EXPECT_EQ(file["major_ns"], 100'000);
  EXPECT_EQ(file["storage_share"], 0.8);
  EXPECT_EQ(file["read_ahead_pages"], 63);
  EXPECT_EQ(file["used_pages_least"], 1);
  EXPECT_EQ(file["used_pages_most"], 31);
  EXPECT_EQ(answer["processes"][0]["minor"], 2);

  // Reading further ahead is no major fault, and one fault may map all of a large folio.
  fault(400, base + 21 * page);
  made.add("mm_filemap_add_to_page_cache", {{"i_ino", 7}, {"index", 128}, {"order", 7}});
  fault(500, base + 100 * page);
  const Json later = row_with(analyze("faults")["files"], "file", "/big");
  EXPECT_EQ(later["major"], 1);
  EXPECT_EQ(later["used_pages_most"], 31 + 128);
}

TEST_F(Analyze, FilesGoThroughDuplicatesForksAndExec) {
  const auto open = [&](const char* name, int64_t flags, int64_t fd) {
    call("open", {{"filename", name}, {"flags", flags}}, fd);
  };
  made.at(0).switch_to(1);
  open("/log", 1, 3);
  open("/secret", 02000000, 4);
  call("dup2", {{"oldfd", 3}, {"newfd", 1}}, 1);
  call("close", {{"fd", 3}}, 0);
  for (const int64_t size : {10, 10, 1000}) call("write", {{"fd", 1}}, size);
  call("lseek", {{"fd", 1}}, 5);
  call("write", {{"fd", 1}}, 10);
  made.add("sched_process_fork", {{"parent_tid", 1}, {"child_tid", 2}, {"child_pid", 2}});
  made.at(70);
  call("close", {{"fd", 1}}, 0);
  made.switch_to(2).add("sched_process_exec",
                        {{"filename", "/bin/t2"}, {"tid", 2}, {"old_tid", 2}});
  call("write", {{"fd", 1}}, 7);
  call("read", {{"fd", 4}}, 3);
  made.at(100).add("other");

  const Json log = row_with(analyze("files", "--tid 1")["files"], "file", "/log");
  EXPECT_EQ(log["opens"], 1);
  EXPECT_EQ(log["held_ns"], 70'000);
  EXPECT_EQ(log["write_bytes"], 1030);
  EXPECT_EQ(log["sequential"], 3);
  EXPECT_EQ(log["random"], 1);
  EXPECT_NEAR(row_with(analyze("files")["size_tails"], "of", "writes")["top_1_share"], 0.964,
              0.001);
  const Json inherited = analyze("files", "--tid 2")["files"];
  EXPECT_EQ(row_with(inherited, "file", "/log")["write_bytes"], 7);
  EXPECT_EQ(row_with(inherited, "file", "[descriptor 4]")["read_bytes"], 3);
}

TEST_F(Analyze, FilesOutliveTheFirstThreadAndAnotherThreadsPrivateTable) {
  made.at(0).switch_to(1);
  call("chdir", {{"filename", "/srv/a"}}, 0);
  call("open", {{"filename", "../data"}}, 3);
  for (const int64_t tid : {2, 3})
    made.add("sched_process_fork", {{"parent_tid", 1}, {"child_tid", tid}, {"child_pid", 1}});
  made.switch_to(2, 32);
  call("close_range", {{"fd", 0}, {"max_fd", -1}, {"flags", 2}}, 0);
  call("socket", {}, 3);
  call("read", {{"fd", 3}}, 5);
  made.switch_to(3);
  call("read", {{"fd", 3}}, 7);
  const Json files = analyze("files")["files"];
  EXPECT_EQ(row_with(files, "file", "[socket]")["read_bytes"], 5);
  EXPECT_EQ(row_with(files, "file", "/srv/data")["read_bytes"], 7);
}

TEST_F(Analyze, ATimedCallNeedsNoThread) {
  made.at(100).add("syscall_exit_read", {{"fd", 3}, {"ret", -512}, {"duration", 7000}});
  const Json slowest = analyze("syscalls")["slowest"][0];
  EXPECT_EQ(slowest["duration_ns"], 7000);
  EXPECT_EQ(slowest["arguments"], "fd = 3");
  EXPECT_EQ(slowest["error"], "ERESTARTSYS");
  EXPECT_EQ(slowest["tid"], nullptr);
}

TEST_F(Analyze, NamesCannotDriveATerminal) {
  made.names[1] = "\x1b[2J\"\xff\n";
  made.at(0).switch_to(1).at(10).switch_to(0);
  EXPECT_EQ(analyze("cpu")["threads"][0]["comm"], "\x1b[2J\"\uFFFD\n");
  EXPECT_THAT(ok("analyze cpu trace").out, AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b"))));
}

TEST_F(Analyze, RefusalsNameTheirCause) {
  made.at(5).switch_to(1).at(10).switch_to(0).write(path("trace"));
  expect_refusal("analyze", 2, "a kind");
  expect_refusal("analyze cpuu trace", 2, "did you mean 'cpu'");
  expect_refusal("analyze cpu nowhere", 1, "nowhere");
  expect_refusal("analyze cpu trace --deadline 1ms", 2, "--deadline goes with jobs");
  expect_refusal("analyze cpu trace --top 0", 2, "--top");
  expect_refusal("analyze jobs trace --job-start a", 2, "go together");
  expect_refusal("analyze jobs trace --job-start sched_swich --job-end a", 1, "'sched_switch'");
  expect_refusal("analyze cpu trace --tid 9", 1, "no thread 9");
  expect_refusal("analyze cpu trace --comm nobody", 1, "no thread named 'nobody'");
  expect_refusal("analyze cpu trace --begin 1s", 1, "after the trace's last event");
  expect_refusal("analyze cpu trace --end 1us", 1, "no events before --end");
  expect_refusal("analyze sched trace", 1, "sched_waking");
  expect_refusal("analyze io trace", 1,
                 "block_rq_issue, block_rq_complete. Record them with: tracer record --profile io");
  expect_refusal("record --profile shed -- true", 2, "did you mean 'sched'");
  expect_refusal("record --profile cpu --filter a==1 -- true", 2, "recorded whole");
}

TEST_F(Analyze, SpansNeedNoKernelEvents) {
  tracer_ok({"record", "-o", "trace", "--context", "vtid", "--", tool("shop")});
  const Json answer = Json::parse(ok("analyze spans trace --json").out);
  const Json orders = row_with(answer["spans"], "name", "shop:order");
  EXPECT_EQ(orders["count"], 3);
  EXPECT_GT(orders["total_ns"], 0);
  EXPECT_EQ(orders["unknown_ns"], orders["total_ns"]);
  EXPECT_THAT(answer["notes"].dump(), HasSubstr("without sched_switch"));
}

class KnownAnswers : public CommandTest {
 protected:
  void SetUp() override { require_shared_traces(); }

  Json analyze(const std::string& kind, const std::string& trace, const Arguments& options = {}) {
    Arguments words{"analyze", kind, shared_trace(trace), "--json"};
    words.insert(words.end(), options.begin(), options.end());
    return Json::parse(tracer_ok(words).out);
  }
};

TEST_F(KnownAnswers, OfTheKnownWorkload) {
  const Json threads = analyze("cpu", "known-workload")["threads"];
  EXPECT_NEAR(row_with(threads, "comm", "ping")["cpu_ns"], 146.0e6, 0.05e6);
  EXPECT_NEAR(row_with(threads, "tid", 155)["cpu_ns"], 85.0e6, 0.05e6);
  for (const auto& [name, reads] : {std::pair("ping", 1001), {"pong", 1000}}) {
    const Json calls = analyze("syscalls", "known-workload", {"--comm", name})["syscalls"];
    EXPECT_EQ(row_with(calls, "name", "read")["count"], reads);
    EXPECT_EQ(row_with(calls, "name", "write")["count"], 1001);
  }

  const Json chain = analyze("critical-path", "known-workload", {"--tid", "156"});
  EXPECT_NEAR(time_on_path(chain, "backend", "timer"), 300e6, 10e6);
  EXPECT_NEAR(time_on_path(chain, "backend", "running"), 100e6, 10e6);
  EXPECT_GT(time_on_path(chain, "server", "running"), 0U);

  const Json disks = analyze("io", "known-workload");
  EXPECT_EQ(row_with(disks["devices"], "device", "254:0")["read_bytes"], 50 * 65536);
  EXPECT_EQ(row_with(disks["processes"], "pid", 159)["writes"], 100);
  EXPECT_EQ(row_with(disks["processes"], "pid", 160)["reads"], 50);
  EXPECT_EQ(disks["processes"].size(), 2U);
}

TEST_F(KnownAnswers, OfTraceCompassForOldEventNames) {
  const Json answer = analyze("syscalls", "tracecompass/bug446190");
  EXPECT_EQ(answer["count"], 1801);
  EXPECT_EQ(answer["syscalls"].size(), 55U);
  EXPECT_NEAR(answer["mean_ns"], 15.628e6, 1e3);
  EXPECT_NEAR(answer["slowest"][0]["duration_ns"], 5.904e9, 1e6);
  const Json select = row_with(answer["syscalls"], "name", "select");
  EXPECT_EQ(select["count"], 58);
  EXPECT_NEAR(select["mean_ns"], 192.251e6, 1e3);
  EXPECT_GT(time_on_path(analyze("critical-path", "tracecompass/bug446190", {"--tid", "407"}),
                         "sshd", "network"),
            0U);
}

TEST_F(KnownAnswers, ForManyShortThreads) {
  // Each thread's time on a CPU, from the switches as babeltrace2 reads them.
  std::map<int64_t, uint64_t> expected;
  std::map<int, Event> last_switches;
  std::set<int64_t> left_out{0};  // the idle task, and those that run at either end of the trace
  for_each_event(shared_trace("tracecompass/many-threads"), [&](const Event& event) {
    if (event.name != "sched_switch") return;
    const int64_t tid = event.fields.number("prev_tid");
    if (!last_switches.contains(event.cpu)) left_out.insert(tid);
    expected[tid] += event.time - last_switches[event.cpu].time;
    last_switches[event.cpu] = event;
  });
  for (const auto& [cpu, event] : last_switches) left_out.insert(event.fields.number("next_tid"));

  std::map<int64_t, uint64_t> found;
  const Json threads = analyze("cpu", "tracecompass/many-threads")["threads"];
  for (const Json& thread : threads) found[thread["tid"]] += thread["cpu_ns"].get<uint64_t>();
  for (const int64_t tid : left_out) {
    expected.erase(tid);
    found.erase(tid);
  }
  ASSERT_GT(expected.size(), 8000U);
  EXPECT_EQ(found.size(), expected.size());
  for (const auto& [tid, time] : expected) ASSERT_EQ(found[tid], time) << "thread " << tid;
}

}  // namespace
}  // namespace tracer::test
