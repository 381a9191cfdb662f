#include <fmt/format.h>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;

class KernelUsage : public CommandTest {};
class KernelCommands : public KernelTest {};

TEST_F(KernelUsage, WrongUsageExitsWithTwoAndStartsNothing) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"enable -u --syscall read", "--syscall goes with -k"},
      {"enable -u -a --backend bpf", "--backend goes with -k"},
      {"enable -k --syscall", "--all"},
      {"enable -k --syscall --tracepoint read", "--tracepoint and --syscall"},
      {"enable -k --probe=a --function=b", "--probe and --function"},
      {"enable -k --probe=a --probe=b", "more than once"},
      {"enable -k --probe=a --all", "--all and --probe"},
      {"enable -k --probe=a one two", "'two'"},
      {"enable -k --probe=a name*", "'name*'"},
      {"enable -k --probe=a --string-args 0", "between 1 and 12"},
      {"enable -k -a --string-args 1", "goes with a probe"},
      {"enable -k -a --loglevel INFO", "--loglevel"},
      {"enable -k -a --backend ftrace", "'ftrace'"},
      {"enable -k --userspace-probe=/bin/sh", "PATH:SYMBOL"},
      {"enable -k --userspace-probe=/bin/sh:", "PATH:SYMBOL"},
      {"enable -k --userspace-probe=sdt:/bin/sh:probe", "PROVIDER:PROBE"},
      {"enable -k --userspace-probe=/bin/sh:shop::pay", "mangled"},
      {"enable -k --userspace-probe=\x1b[2J", "\\x1b[2J"},
      {"enable -k --sample=0", "1 to 10000"},
      {"enable -k --sample=10001", "1 to 10000"},
      {"enable -k --sample=fast", "'fast'"},
      {"disable-event -u --syscall read", "--syscall goes with -k"},
      {"track -u --cgroup=1", "--cgroup goes with -k"},
      {"list --syscall", "-k"},
      {"record --system-wide true", "--system-wide goes with kernel events"},
      {"record --syscall read --loglevel INFO true", "--loglevel goes with -u"},
      {"record --sample=9 -x a true", "--exclude"},
      {"record --context callstack-user true", "'callstack-user'"},
      {"record -k a --context procnaem true", "did you mean 'procname'"},
  };
  for (const auto& [line, cause] : cases) expect_refusal(line, 2, cause);
  expect_refusal("record --userspace-probe=no-such-program:main true", 1, "PATH");
  expect_refusal("track -k --cgroup=/no/such/cgroup", 1, "'/no/such/cgroup'");
  EXPECT_TRUE(std::filesystem::is_empty(home()));
}

TEST_F(KernelCommands, AnOrdinaryUserIsToldWhatIsMissingAndTheCommandNeverRuns) {
  use_ordinary_user();
  expect_refusal("list -k", 1, "CAP_BPF");
  expect_refusal("record -o trace --sample=99 touch ran", 1, "CAP_BPF");
  EXPECT_FALSE(exists("ran"));
  EXPECT_FALSE(exists("trace"));
}

TEST_F(KernelCommands, ListShowsFields) {
  EXPECT_THAT(ok("list -k").out, ContainsRegex("\nsched_switch \\(prev_comm: [^\n]*next_tid: i32"));
  EXPECT_THAT(ok("list -k --syscall").out,
              ContainsRegex("\nopenat \\(dfd: i32, filename: string, flags"));
  EXPECT_THAT(ok("list -k --json").out,
              AllOf(testing::StartsWith("{\"events\":["), HasSubstr("\"name\":\"sched_switch\"")));
  EXPECT_THAT(ok("add-context -k --list").out, HasSubstr("callstack-kernel\n"));
}

TEST_F(KernelCommands, ANameThatMatchesNothingGetsASuggestion) {
  ok("create s -o trace");
  EXPECT_THAT(enable("sched_swicth").err, HasSubstr("did you mean 'sched_switch'"));
  EXPECT_THAT(enable("--syscall opneat").err, HasSubstr("did you mean 'openat'"));
  EXPECT_THAT(enable("openat").err, HasSubstr("--syscall"));
}

TEST_F(KernelCommands, StatusShowsEachRuleWithItsKind) {
  ok("create s -o trace");
  enable("--all");
  enable("--sample=99");
  enable(fmt::format("--userspace-function={}:weigh scales --string-args 2", program("probed")));
  ok("disable-event -k --syscall --all-events");
  const std::string status = ok("status").out;
  EXPECT_THAT(status, HasSubstr("Kernel back end: " + backend()));
  EXPECT_THAT(status, HasSubstr("Rule: * [enabled"));
  EXPECT_THAT(status, HasSubstr("Rule: * (syscall) [disabled]"));
  EXPECT_THAT(status, HasSubstr("Rule: cpu_sample (sample at 99 Hz) [enabled"));
  EXPECT_THAT(status,
              HasSubstr(fmt::format("Rule: scales (userspace-function {}:weigh), arg2 as text",
                                    program("probed"))));
}

TEST_F(KernelCommands, AHostileNameStaysText) {
  const std::string name = "a\";}event{name=\"%s$(b)";
  Process workload = start_workload();
  const std::string rule = fmt::format("--userspace-probe={}:main {}", program("probed"), name);
  start_session_for(workload.pid(), {rule, "--syscall lseek"});
  workload.ask("seek 1");
  EXPECT_THAT(ok("status").out, HasSubstr(name));
  EXPECT_EQ(seeks(stop_and_read()), counting(1));
}

TEST_F(KernelCommands, KernelOptionsAloneRecordNoApplicationEvents) {
  const Trace trace = record("--syscall lseek", {program("kernel_workload"), "sandwich", "3"});
  EXPECT_EQ(seeks(trace), counting(3));
  EXPECT_THAT(trace.named("workload:*"), IsEmpty());
}

TEST_F(KernelCommands, EachDomainTakesTheContextsThatItHas) {
  const Trace trace =
      record("--syscall lseek -u workload:* -x workload:after --context vtid,cgroup_id",
             {program("kernel_workload"), "sandwich", "1"});
  const Fields application = trace.named("workload:before").at(0).contexts;
  const Fields kernel = trace.named("syscall_entry_lseek").at(0).contexts;
  EXPECT_EQ(application.number("vtid"), kernel.number("vtid"));
  EXPECT_TRUE(kernel.has("cgroup_id"));
  EXPECT_FALSE(application.has("cgroup_id"));
  EXPECT_THAT(trace.named("workload:after"), IsEmpty());
}

using LttngNames = KernelTest;

TEST_F(LttngNames, NameTheEventOnlyIfARuleAsksForThem) {
  const Trace trace = record("-k kmem_mm_page_alloc,skb_kfree,*mm_page_free", {"ls"});
  const std::vector<std::string> names = trace.names();
  EXPECT_THAT(
      names,
      AllOf(testing::Contains("kmem_mm_page_alloc"), testing::Contains("mm_page_free"),
            Not(testing::Contains("mm_page_alloc")), Not(testing::Contains("kmem_mm_page_free"))));
  EXPECT_TRUE(trace.named("kmem_mm_page_alloc").at(0).fields.has("order"));
  EXPECT_THAT(ok("list -k").out, AllOf(HasSubstr("skb_kfree"), HasSubstr("kfree_skb")));
}

}  // namespace
}  // namespace tracer::test
