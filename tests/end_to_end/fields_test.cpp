#include <fmt/format.h>

#include "tests/support/compiler.h"

namespace tracer::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

void check_scalars(const Trace& trace) {
  const std::string address = trace.named("scalar:other").at(1).fields["expected"];
  EXPECT_THAT(
      lines(trace.named("scalar:*")),
      ElementsAre(
          "scalar:none", "scalar:signed a=-128 b=-32768 c=-2147483648 d=-9223372036854775808",
          "scalar:signed a=127 b=32767 c=2147483647 d=9223372036854775807",
          "scalar:unsigned a=0 b=0 c=0 d=0",
          "scalar:unsigned a=255 b=65535 c=4294967295 d=18446744073709551615",
          "scalar:real narrow=3.40282e+38 wide=-1.79769e+308",
          "scalar:real narrow=1.17549e-38 wide=2.22507e-308", "scalar:real narrow=-inf wide=nan",
          "scalar:real narrow=1.5 wide=3", "scalar:other flag=0 mask=0x0 address=0x0 expected=0x0",
          fmt::format("scalar:other flag=1 mask=0xFFFFFFFFFFFFFFFF address={0} expected={0}",
                      address),
          R"(scalar:color color=( "green" : container = 1 ))",
          R"(scalar:color color=( "EINTR" : container = -4 ))",
          R"(scalar:color color=( "far" : container = 9223372036854775807 ))",
          "scalar:color color=( <unknown> : container = 7 )"));
}

void check_texts(const Trace& trace) {
  std::vector<std::string> expected{"", "(null)", "żółć 日本語 🙂",
                                    "\"quoted\", \\ and\n\t%s"};
  for (size_t length = 1; length < 80; ++length) expected.emplace_back(length, 'x');
  std::vector<std::string> texts;
  for (const Event& event : trace.named("text:*")) {
    texts.push_back(event.fields.text("text"));
    EXPECT_EQ(event.fields["before"] + event.fields["after"], "12");
  }
  EXPECT_EQ(texts, expected);
}

void check_arrays_and_sequences(const Trace& trace) {
  EXPECT_THAT(
      lines(trace.named("several:*")),
      ElementsAre("several:mixed pair=[ [0] = -32768, [1] = 32767 ] "
                  "_list_length=3 list=[ [0] = 0, [1] = 7, [2] = 4294967295 ] "
                  "_raw_length=3 raw=[ [0] = 0xFF, [1] = 0x0, [2] = 0x61 ] text=\"text\" last=-1",
                  "several:mixed pair=[ [0] = -32768, [1] = 32767 ] "
                  "_list_length=0 list=[ ] _raw_length=0 raw=[ ] text=\"\" last=-2",
                  "several:mixed pair=[ [0] = 0, [1] = 0 ] "
                  "_list_length=0 list=[ ] _raw_length=0 raw=[ ] text=\"(null)\" last=-3",
                  "several:elements reals=[ [0] = 0.5, [1] = -2 ] "
                  "_flags_length=2 flags=[ [0] = 1, [1] = 0 ] masks=[ [0] = 0xABC ] "
                  "_wide_length=1 wide=[ [0] = -9223372036854775808 ]"));
}

void check_32_fields(const Trace& trace) {
  std::string scalars = "most:scalars";
  std::string sequences = "most:sequences";
  for (int index = 0; index < 32; ++index) {
    const char letter = "abcd"[index / 8];
    scalars += fmt::format(" {}{}={}", letter, index % 8, index);
    sequences += fmt::format(" _{0}{1}{2}_length=1 {0}{1}{2}=[ [0] = {3} ]", letter, index / 4 % 2,
                             index % 4, index);
  }
  EXPECT_THAT(lines(trace.named("most:*")), ElementsAre(scalars, sequences));
}

void check_awkward_names(const Trace& trace) {
  EXPECT_THAT(lines(trace.named("names:*")),
              ElementsAre("names:errno struct=1 event=2 integer=3 align=4 string=5 int=6 errno=7 "
                          "_hidden=8 Bool=9 _stream_length=1 stream=[ [0] = 10 ]"));
}

void check_large_events(const Trace& trace) {
  std::string list = "large:list _list_length=9000 list=[ [0] = 0";
  for (int index = 1; index < 9000; ++index) list += fmt::format(", [{0}] = {0}", index);
  const std::vector<std::string> expected{
      list + " ]", fmt::format("large:text text=\"{}\"", std::string(200000, 'x'))};
  EXPECT_TRUE(lines(trace.named("large:*")) == expected);
}

void check_printf(const Trace& trace) {
  const std::vector<std::string> events = lines(trace.named("tracer:printf"));
  ASSERT_EQ(events.size(), 5U);
  EXPECT_EQ(events[0], R"(tracer:printf msg="plain")");
  EXPECT_EQ(events[1], R"(tracer:printf msg="naïve -3 2.5%")");
  EXPECT_EQ(events[2], R"(tracer:printf msg="")");
  EXPECT_TRUE(events[3] == fmt::format("tracer:printf msg=\"{:70000}\"", 1));
  EXPECT_EQ(events[4], R"(tracer:printf msg="3")");
}

void check_everything(const Trace& trace) {
  check_scalars(trace);
  check_texts(trace);
  check_arrays_and_sequences(trace);
  check_32_fields(trace);
  check_awkward_names(trace);
  check_large_events(trace);
  check_printf(trace);
  EXPECT_EQ(trace.discarded_events, 3U) << "a string, a sequence and a printf are too large";
}

using FieldTypes = CompiledProgramTest;
FOR_EACH_COMPILER(FieldTypes);

TEST_P(FieldTypes, AreRecordedExactly) {
  const std::string fields = build("fields", {"-O2", program_source("fields.c")});
  record_on_both_paths("*", {fields}, check_everything);
}

TEST_P(FieldTypes, AreRecordedExactlyWithoutOptimisation) {
  check_everything(record("*", {build("fields", {"-O0", program_source("fields.c")})}));
}

TEST_P(FieldTypes, HaveArgumentsThatAreEvaluatedOnlyWhenEnabled) {
  const std::string fields = build("fields", {program_source("fields.c")});
  EXPECT_THAT(lines(record("report:*", {fields}).events),
              ElementsAre("report:lazy evaluations=0 enabled=0"));
  EXPECT_THAT(lines(record("report:*,lazy:*", {fields}).events),
              ElementsAre("lazy:probe number=1", testing::EndsWith(" number=2"),
                          "report:lazy evaluations=2 enabled=1", StartsWith("lazy:span_end")));
}

using CxxArguments = CompiledProgramTest;
FOR_EACH_CXX_COMPILER(CxxArguments);

TEST_P(CxxArguments, MayBeStringsViewsScopedEnumsAndAtomics) {
  const std::string program = build("cxx", {"-O2", program_source("cxx_features.cpp")});
  record_on_both_paths("argument:*", {program}, [](const Trace& trace) {
    const auto text = [](const std::string& value) {
      return "argument:text text=\"" + value + '"';
    };
    const std::string long_text(40, 'x');
    EXPECT_THAT(lines(trace.events),
                ElementsAre(text(long_text), text(long_text + "y"), text("bcd"), text(""),
                            text("cut"), text("(null)"),
                            R"(argument:numbers size=( "large" : container = 200 ) )"
                            "raw=1 atomic=-5 bits=6 commas=2"));
  });
}

using DeclaredLevels = TracerTest;

TEST_F(DeclaredLevels, ReachTheTrace) {
  tracer_ok({"record", "-o", path("trace"), "-u", "level:*", "--", program("fields")});
  const std::string text = run_ok(command({"babeltrace2", "--fields=loglevel", path("trace")})).out;
  for (const char* expected :
       {"EMERG (0) level:emergency", "ALERT (1) level:alert", "CRIT (2) level:critical",
        "ERR (3) level:error", "WARNING (4) level:warning", "NOTICE (5) level:notice",
        "INFO (6) level:info", "DEBUG (14) level:debug", "INFO (6) level:default"}) {
    EXPECT_THAT(text, testing::HasSubstr(expected));
  }
}

}  // namespace
}  // namespace tracer::test
