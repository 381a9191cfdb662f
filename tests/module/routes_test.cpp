#include <sched.h>

#include <map>
#include <set>

#include "tests/module/device.h"
#include "tests/module/fixture.h"

namespace tracer::test {
namespace {

std::set<std::string> distinct_on_first_cpu(const Trace& trace, const std::string& name) {
  std::set<std::string> descriptions;
  for (const Event& event : trace.named(name)) {
    if (event.cpu == 0) descriptions.insert(testing::PrintToString(event.fields.all));
  }
  return descriptions;
}

// tracer_generic.ko was built as if each of these tracepoints had another signature.
class Routes : public ModuleTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ModuleTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_EQ(load(GetParam()), 0);
  }
};

INSTANTIATE_TEST_SUITE_P(, Routes, testing::Values("tracer", "tracer_generic"),
                         [](const auto& instance) { return instance.param; });

TEST_P(Routes, AreDirectOnlyWithTheRightSignatureAndSize) {
  const std::map<std::string, uint32_t> sizes{
      {"sched_switch", 56}, {"sched_waking", 28}, {"sched_wakeup", 28}, {"sched_wakeup_new", 28},
      {"softirq_entry", 4}, {"softirq_exit", 4},  {"softirq_raise", 4}, {"irq_handler_exit", 8}};
  const RawChannel raw;
  const Recipe empty_record{step(TRACER_BEGIN)};
  for (const auto& [name, size] : sizes) {
    for (const uint32_t asked : {size, size + 1}) {
      tracer_attach request = attachment(empty_record, name);
      request.fixed_size = asked;
      ASSERT_EQ(control(raw.channel, TRACER_ATTACH, &request), 0) << name;
      EXPECT_EQ(request.is_direct != 0, asked == size && GetParam() == "tracer") << name;
    }
  }
}

// All happens on one CPU, so that no other changes a task between the two probes.
TEST_P(Routes, AgreeWithEbpf) {
  const std::vector<std::string> direct{
      "sched_switch",      "sched_waking",     "sched_wakeup",      "sched_wakeup_new",
      "irq_softirq_entry", "irq_softirq_exit", "irq_softirq_raise", "irq_handler_exit"};
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  run_ok(command({"taskset", "-pc", "0", std::to_string(getpid())}));
  for (const char* name : {"bpf", "kmod"}) {
    ok(fmt::format("create {0} -o {0}", name));
    ok(fmt::format("enable -k --backend {} {}", name, join(direct, ",")));
    ok("start");
  }
  run_ok(command({"sh", "-c",
                  "nice -n 7 sleep 0.02; chrt --fifo 3 sleep 0.02; "
                  "dd if=/dev/vda of=/dev/null iflag=direct count=20"}));
  ok_each({"stop kmod", "stop bpf"});
  sched_setaffinity(0, sizeof before, &before);

  const Trace ours = read_trace(path("kmod"));
  const Trace longer = read_trace(path("bpf"));
  for (const std::string& name : direct) {
    const std::set<std::string> found = distinct_on_first_cpu(ours, name);
    std::vector<std::string> unmatched;
    std::ranges::set_difference(found, distinct_on_first_cpu(longer, name),
                                std::back_inserter(unmatched));
    EXPECT_THAT(found, Not(IsEmpty())) << name;
    EXPECT_THAT(unmatched, IsEmpty()) << name;
  }
}

}  // namespace
}  // namespace tracer::test
