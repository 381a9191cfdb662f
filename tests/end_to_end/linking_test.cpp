#include <fmt/format.h>

#include "tests/support/compiler.h"

namespace tracer::test {
namespace {

constexpr std::string_view shared_header = R"(
#include <tracer/tracepoint.h>
TRACER_EVENT(link, visit, (i32, number));
#ifdef __cplusplus
template <typename T> void visit(T number)
#else
static inline void visit(int number)
#endif
{
  TRACER_SPAN(link, span);
  TRACER_EMIT(link, visit, number);
  TRACER_PRINTF("%d", number);
}
void second(void);
void third(void);
)";

// Three files use the same event, span and printf.
class Linking : public CompiledProgramTest {
 protected:
  Linking() { write_source("events.h", shared_header); }

  std::string source(const std::string& name, const std::string& code) {
    return write_source(name, "#include \"events.h\"\n" + code + "\n");
  }

  void expect_all_recorded(const std::string& program) {
    const Trace trace = record("link:*,tracer:printf", {program});
    std::vector<std::string> names;
    std::vector<std::string> visits;
    for (int number = 1; number <= 3; ++number) {
      names.insert(names.end(),
                   {"link:span_begin", "link:visit", "tracer:printf", "link:span_end"});
      visits.push_back(fmt::format("link:visit number={}", number));
    }
    EXPECT_EQ(trace.names(), names);
    EXPECT_EQ(lines(trace.named("link:visit")), visits);
  }

  void expect_one_program_works(Arguments options, const Arguments& libraries = {"-ltracer"}) {
    options.insert(options.end(), {main_, second_, third_});
    expect_all_recorded(build("program", options, libraries));
  }

  std::string main_ = source("main", "int main(void) { visit(1); second(); third(); return 0; }");
  std::string second_ = source("second", "void second(void) { visit(2); }");
  std::string third_ = source("third", "void third(void) { visit(3); }");
};
FOR_EACH_COMPILER(Linking);

TEST_P(Linking, KeepsEventsFromManyFiles) {
  expect_one_program_works({"-O0", "-fno-pie", "-no-pie"});
}

TEST_P(Linking, KeepsEventsWhenUnusedSectionsAreDropped) {
  expect_one_program_works(
      {"-O2", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,-z,start-stop-gc"});
}

TEST_P(Linking, KeepsEventsThroughLinkTimeOptimisation) {
  expect_one_program_works({"-O2", "-flto", "-Wl,--gc-sections"});
}

TEST_P(Linking, WorksWithTheStaticLibrary) {
  expect_one_program_works({"-O2"}, {"-l:libtracer.a"});
}

TEST_P(Linking, KeepsEventsOfEachSharedLibrary) {
  const std::string second = build("second.so", {"-O2", "-fPIC", "-shared", second_});
  const std::string third = build("third.so", {"-O0", "-fPIC", "-shared", third_});
  expect_all_recorded(build("program", {main_}, {second, third, "-ltracer"}));
}

TEST_P(Linking, KeepsEventsOfAPluginThatIsLoadedTwice) {
  const std::string plugin = build("plugin.so", {"-O2", "-fPIC", "-shared", source("plugin", R"(
    void enter(int number) __asm__("enter");
    void enter(int number) { visit(number); })")});
  const std::string host = source("host", R"(
    #include <dlfcn.h>
    #include <string.h>
    static int use_plugin(int number) {
      void* const plugin = dlopen(PLUGIN, RTLD_NOW);
      void* const symbol = dlsym(plugin, "enter");
      void (*enter)(int);
      memcpy(&enter, &symbol, sizeof enter);
      enter(number);
      return dlclose(plugin);
    }
    int main(void) {
      if (use_plugin(1) != 0) return 1;
      visit(2);
      return use_plugin(3);
    })");
  expect_all_recorded(
      build("program", {fmt::format("-DPLUGIN=\"{}\"", plugin), host}, {"-ltracer", "-ldl"}));
}

}  // namespace
}  // namespace tracer::test
