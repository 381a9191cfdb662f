#include <bpf/bpf.h>

#include <fstream>

#include "tests/module/device.h"
#include "tests/module/fixture.h"
#include "tests/module/storm/pattern.h"
#include "tests/support/bpf_programs.h"

namespace tracer::test {
namespace {

using ModuleFilters = LoadedModuleTest;

// Returns `verdict`, after reading the word at `offset` of the context that its `argument` names.
Fd make_filter(int32_t verdict, int16_t offset = 0, int16_t argument = 0,
               bpf_prog_type type = BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE) {
  constexpr uint8_t load = BPF_LDX | BPF_MEM | BPF_DW;
  std::vector<bpf_insn> code{{load, 2, 1, static_cast<int16_t>(8 * argument), 0},
                             {load, 1, 1, 0, 0},
                             {load, 1, 1, offset, 0},
                             {BPF_ALU64 | BPF_MOV, 0, 0, 0, verdict},
                             {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  if (type != BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE) code.erase(code.begin(), code.begin() + 3);
  Fd program(bpf_prog_load(type, "filter", "GPL", code.data(), code.size(), nullptr));
  EXPECT_TRUE(program);
  return program;
}

TEST_F(ModuleFilters, DecideRightlyInsideEachOtherAndInNmis) {
  ok_each({"create s -o trace", "enable-channel -k rings --subbuf-size=256k --num-subbuf=8"});
  // Of the texts, which end "abcdefghijklm", the first four have a "d".
  enable(R"(-c rings storm --filter text=="*d*k*m"&&number%-2==1)");
  ok("start");
  write_setting(storm_trigger, "4000");
  ok("stop");

  std::array<int64_t, STORM_SOURCES> missing{};
  std::ifstream counts("/sys/module/tracer_storm/parameters/emitted");
  const auto passes = [](int64_t number) { return number % 13 < 4 && number % 2 == 1; };
  for (int64_t count = 0, column = 0; counts >> count; ++column)
    missing[column % STORM_SOURCES] += std::ranges::count_if(counting(count), passes);
  EXPECT_GT(missing[STORM_NMI], 0);
  for (const Event& event : read_trace(path("trace")).named("storm")) {
    ASSERT_TRUE(passes(event.fields.number("number")));
    --missing.at(event.fields.number("source"));
  }
  EXPECT_THAT(missing, testing::Each(0));
}

TEST_F(ModuleFilters, OnlyFittingProgramsAreTakenAndAllAreReleased) {
  BpfPrograms programs;
  {
    const RawChannel raw;
    const Recipe empty_record{step(TRACER_BEGIN)};
    tracer_attach event = attachment(empty_record, "sys_enter");
    ASSERT_EQ(control(raw.channel, TRACER_ATTACH, &event), 0);
    const auto remember = [&] { programs.merge(programs_held_by(getpid())); };
    const auto set = [&](const Fd& program, uint32_t handle) {
      const tracer_event_filter request{handle, program.get()};
      remember();
      return control(raw.channel, TRACER_SET_FILTER, &request);
    };
    const auto set_both = [&](const Fd& entry, const Fd& exit) {
      const tracer_syscall_filters request{entry.get(), exit.get()};
      remember();
      return control(raw.channel, TRACER_SET_SYSCALL_FILTERS, &request);
    };
    EXPECT_EQ(set(make_filter(1), event.handle + 1), -ENOENT);
    EXPECT_EQ(set(raw.session, event.handle), -EINVAL);
    EXPECT_EQ(set(make_filter(1, 0, 0, BPF_PROG_TYPE_RAW_TRACEPOINT), event.handle), -EINVAL);
    EXPECT_EQ(set(make_filter(1, sizeof(tracer_filter_context)), event.handle), -EINVAL);
    EXPECT_EQ(set(make_filter(1, 0, 1), event.handle), -EINVAL);
    EXPECT_EQ(set_both(make_filter(1), Fd()), -EBADF);
    EXPECT_EQ(set_both(make_filter(1), make_filter(1)), 0);

    ASSERT_EQ(set(make_filter(TRACER_REJECT), event.handle), 0);
    ASSERT_EQ(control(raw.channel, TRACER_ENABLE, event.handle), 0);
    getppid();
    EXPECT_EQ(raw.bytes_reserved(), 0);
    ASSERT_EQ(set(make_filter(TRACER_ACCEPT), event.handle), 0);
    getppid();
    EXPECT_GT(raw.bytes_reserved(), 0);
    EXPECT_GE(count_loaded(programs), 3U);
  }
  EXPECT_TRUE(eventually_unloaded(programs));
}

}  // namespace
}  // namespace tracer::test
