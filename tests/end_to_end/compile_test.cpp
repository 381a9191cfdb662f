#include <fmt/format.h>

#include "lib/base/text.h"
#include "tests/support/compiler.h"

namespace tracer::test {
namespace {

// The twin differs only in the mistake, which shows that nothing else stops the compiler.
struct Misuse {
  std::string wrong;
  std::string right;
};

constexpr std::string_view declarations = R"(
#include <tracer/tracepoint.h>
TRACER_ENUM(color, (red, 0));
TRACER_EVENT(t, none);
TRACER_EVENT(t, integer, (i32, a));
TRACER_EVENT(t, flag, (boolean, a));
TRACER_EVENT(t, mask, (hex, a));
TRACER_EVENT(t, real, (f64, a));
TRACER_EVENT(t, address, (pointer, a));
TRACER_EVENT(t, text, (string, a));
TRACER_EVENT(t, color, (enumeration(color), a));
TRACER_EVENT(t, raw, (bytes, a));
TRACER_EVENT(t, list, (sequence(u32), a));
TRACER_EVENT(t, pair, (array(f32, 2), a));
TRACER_SPAN_EVENT(t, span, (i32, a));
extern int number;
extern char text[4];
extern uint32_t u32s[2];
extern int32_t i32s[2];
extern uint64_t u64s[2];
extern float floats[2];
extern struct record { int member; } record;
)";

class Compiling : public CompilerTest {
 protected:
  // No warning is turned on, let alone into an error.
  Result check(const std::string& code, Arguments options = {}) {
    options.push_back("-fsyntax-only");
    options.push_back(write_source("code", std::string(declarations) + code + "\n"));
    return compile(options);
  }

  void expect_refused(const std::string& wrong, const Arguments& options = {}) {
    const Result result = check(wrong, options);
    EXPECT_EQ(result.status, 1) << wrong;
    EXPECT_THAT(result.err, testing::HasSubstr("error")) << wrong;
  }

  void expect_accepted(const std::string& right, const Arguments& options = {}) {
    const Result result = check(right, options);
    EXPECT_EQ(result.status, 0) << right;
    EXPECT_EQ(result.err, "") << right;
  }

  void expect_statements_refused(const std::vector<Misuse>& misuses,
                                 const Arguments& options = {}) {
    std::string twins;
    for (const Misuse& misuse : misuses) {
      expect_refused("void f(void) { " + misuse.wrong + "; }", options);
      twins += misuse.right + ";\n";
    }
    expect_accepted("void f(void) { " + twins + "}", options);
  }

  void expect_emits_refused(std::vector<Misuse> misuses) {
    for (Misuse& misuse : misuses) {
      misuse = {"TRACER_EMIT(t, " + misuse.wrong + ")", "TRACER_EMIT(t, " + misuse.right + ")"};
    }
    expect_statements_refused(misuses);
  }
};
FOR_EACH_COMPILER(Compiling);

TEST_P(Compiling, RefusesAWrongArgumentCount) {
  expect_emits_refused({{"none, 1", "none"},
                        {"integer", "integer, 1"},
                        {"integer, 1, 2", "integer, 1"},
                        {"list, u32s", "list, u32s, 2"},
                        {"pair, floats, 2", "pair, floats"},
                        {"undeclared", "none"}});
}

TEST_P(Compiling, RefusesAWrongArgumentType) {
  expect_emits_refused({{"integer, &number", "integer, number"},
                        {"integer, 1.5", "integer, 'a'"},
                        {"integer, record", "integer, record.member"},
                        {"flag, &number", "flag, number"},
                        {"mask, &number", "mask, number"},
                        {"color, text", "color, number"},
                        {"real, floats", "real, floats[0]"},
                        {"address, number", "address, &record"},
                        {"text, number", "text, text"},
                        {"text, i32s", "text, \"literal\""},
                        {"raw, number, 4", "raw, &number, 4"},
                        {"raw, text, text", "raw, text, 4"},
                        {"list, i32s, 2", "list, u32s, 2"},
                        {"list, u64s, 2", "list, u32s, 2"},
                        {"list, u32s, 2.0", "list, u32s, 2"},
                        {"pair, u32s", "pair, floats"}});
}

TEST_P(Compiling, RefusesAMisusedSpan) {
  expect_statements_refused(
      {{"TRACER_SPAN(t, span)", "TRACER_SPAN(t, span, 1)"},
       {"TRACER_SPAN(t, span, text)", "TRACER_SPAN(t, span, number)"},
       {"TRACER_SPAN(t, other, 1)", "TRACER_SPAN(t, other)"},
       {"TRACER_SPAN(t, integer, 1)", "TRACER_EMIT(t, integer, 1)"},
       {"TRACER_EMIT(t, span, 1)", "TRACER_SPAN(t, span, 1)"},
       {"TRACER_SPAN_END(t, span, u64s)", "TRACER_SPAN_END(t, span, *u64s)"}});
}

TEST_P(Compiling, ChecksAPrintfFormat) {
  expect_statements_refused({{R"(TRACER_PRINTF("%s", number))", R"(TRACER_PRINTF("%d", number))"}},
                            {"-Werror=format"});
}

TEST_P(Compiling, RefusesAWrongDeclaration) {
  std::string fields;
  for (int index = 0; index < 32; ++index) fields += fmt::format(", (u8, f{})", index);
  for (const Misuse& misuse : std::vector<Misuse>{
           {"TRACER_EVENT(t, e, (u33, a));", "TRACER_EVENT(t, e, (u32, a));"},
           {"TRACER_EVENT(t, e, (u8, a), (u8, a));", "TRACER_EVENT(t, e, (u8, a), (u8, b));"},
           {"TRACER_EVENT(t, e, (array(string, 2), a));", "TRACER_EVENT(t, e, (array(u8, 2), a));"},
           {"TRACER_EVENT(t, e, (array(u8, 0), a));", "TRACER_EVENT(t, e, (array(u8, 1), a));"},
           {"TRACER_EVENT_LEVEL(t, e, LOUD);", "TRACER_EVENT_LEVEL(t, e, ALERT);"},
           {"TRACER_SPAN_EVENT(t, e, (u64, span_id));", "TRACER_EVENT(t, e, (u64, span_id));"},
           {"TRACER_EVENT(t, e, (u8, a)" + fields + ");", "TRACER_EVENT(t, e" + fields + ");"}}) {
    expect_refused(misuse.wrong);
    expect_accepted(misuse.right);
  }
}

TEST_P(Compiling, AcceptsASiteInTheArgumentsOfAnother) {
  expect_accepted(R"(void f(void) {
    TRACER_EMIT(t, integer, __extension__({ TRACER_EMIT(t, none); 1; }));
    TRACER_SPAN(t, span, TRACER_SPAN_BEGIN(t, span, TRACER_ENABLED(t, none)) != 0);
  })",
                  {"-Wall", "-Wextra", "-Wpedantic", "-Wshadow"});
}

TEST_P(Compiling, AcceptsUnusedDeclarationsInLaterStandards) {
  expect_accepted("", {GetParam().is_cxx() ? "-std=gnu++20" : "-std=gnu2x", "-Wall", "-Wextra",
                       "-Wpedantic", "-Wunused"});
}

TEST_P(Compiling, MakesADisabledEventOneLoadAndOneBranch) {
#ifndef __x86_64__
  GTEST_SKIP() << "reads x86-64 assembly";
#endif
  const std::string source =
      write_source("code", std::string(declarations) + R"(void f(int a) __asm__("site");
                                             void f(int a) { TRACER_EMIT(t, integer, a); })");
  const Result result = compile({"-O2", "-fPIC", "-fno-stack-protector", "-S", "-o-", source});
  ASSERT_EQ(result.status, 0) << result;
  const size_t start = result.out.find("\nsite:");
  int accesses = 0;
  int branches = 0;
  for (const std::string& line :
       split(result.out.substr(start, result.out.find("\tret", start) - start), '\n')) {
    if (!line.starts_with('\t') || line.starts_with("\t.")) continue;
    accesses += line.find('(') != std::string::npos ? 1 : 0;
    branches += line.starts_with("\tj") || line.starts_with("\tcall") ? 1 : 0;
  }
  EXPECT_EQ(accesses, 1) << result.out;
  EXPECT_EQ(branches, 1) << result.out;
}

}  // namespace
}  // namespace tracer::test
