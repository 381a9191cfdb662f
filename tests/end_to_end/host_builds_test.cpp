// Programs that are linked oddly, load plugins, or run under a checking tool.

#include <fmt/format.h>

#include "tests/end_to_end/host_fixture.h"
#include "tests/support/compiler.h"

namespace tracer::test {
namespace {

class HostBuild : public WithHosts<CompiledProgramTest> {
 protected:
  // `code` may use tests/programs/host.h.
  std::string source(const std::string& name, std::string_view code) {
    return write_source(name + ".c",
                        fmt::format("#include \"{}\"\n{}\n", program_source("host.h"), code));
  }

  std::string plugin(const std::string& name, std::string_view code) {
    return build(name + ".so", {"-fPIC", "-shared", source(name, code)});
  }

  // A program that is not linked with libtracer.
  std::string loader(std::string_view code) {
    return build("loader",
                 {write_source("loader.c", fmt::format("#include <dlfcn.h>\n{}\n", code))},
                 {"-ldl"});
  }

  // The command runs host_checked.c.
  void expect_no_report(const Arguments& line) {
    start_recording();
    tracer_each({"enable -u other:*,tracer:printf"});
    Process host(command(line));
    host.read_line();
    expect_to_follow_rules(host);
    expect_clean_end(host);
    EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2, 5, 8, 9));
    EXPECT_EQ(read_trace(path("trace")).named("other:text").size(), 4 * 7);
  }

  void expect_no_report_from(const std::string& sanitizer) {
    if (is_sanitized_build) GTEST_SKIP() << "libtracer has a sanitizer of its own";
    const std::string option = "-fsanitize=" + sanitizer;
    const Arguments probe{option, write_source("probe.c", "int main(void) { return 0; }\n"), "-o",
                          path("probe")};
    if (compile(probe).status != 0 ||
        run(command({"sh", "-c", "setarch -R ./probe 2>/dev/null"})).status != 0) {
      GTEST_SKIP() << option << " does not work here";
    }
    set_variable("TSAN_OPTIONS", "atexit_sleep_ms=0");
    // Older sanitizers cannot cope with the address randomisation of newer kernels.
    expect_no_report(
        {"setarch", "-R", build("checked", {option, program_source("host_checked.c")})});
  }
};

class HostCompilers : public HostBuild {};
INSTANTIATE_TEST_SUITE_P(Compilers, HostCompilers, testing::Values(compilers[0], compilers[2]),
                         testing::PrintToStringParamName());

TEST_P(HostCompilers, AStaticProgramKeepsTheEventsOfAnArchiveAndForks) {
  if (is_sanitized_build) GTEST_SKIP() << "sanitizers cannot be linked statically";
  const Result member = compile({"-c", "-O2", "-ffunction-sections", "-fdata-sections", "-o",
                                 path("member.o"), source("member", R"(
    TRACER_EVENT(host, archived, (i32, number));
    void from_archive(void) { TRACER_EMIT(host, archived, 7); })")});
  ASSERT_EQ(member.status, 0) << member;
  run_ok(command({"ar", "rcs", "libmember.a", "member.o"}));
  const std::string caller = source("caller", R"(
    void from_archive(void);
    __attribute__((constructor)) static void call(void) { from_archive(); })");
  const std::string program = build(
      "program",
      {"-static", "-O2", "-flto", "-Wl,--gc-sections", caller, program_source("host_lives.c")},
      {path("libmember.a"), "-ltracer"});
  start_recording();
  Process host(command({program, "fork"}));
  host.read_line();
  expect_to_follow_rules(host);
  expect_clean_end(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2, 5, 9));
  EXPECT_THAT(lines(read_trace(path("trace")).named("host:archived")),
              ElementsAre("host:archived number=7"));
}

TEST_P(HostCompilers, AddressSanitizerReportsNothing) { expect_no_report_from("address"); }

TEST_P(HostCompilers, ThreadSanitizerReportsNothingAndSparesTheChild) {
  expect_no_report_from("thread");
}

class HostLoading : public HostBuild {};
INSTANTIATE_TEST_SUITE_P(Compilers, HostLoading, testing::Values(compilers[0]),
                         testing::PrintToStringParamName());

TEST_P(HostLoading, ValgrindReportsNothing) {
  if (is_sanitized_build) GTEST_SKIP() << "Valgrind cannot run a sanitized program";
  expect_no_report(
      {"valgrind", "--quiet", "--leak-check=full", "--error-exitcode=1", program("host_checked")});
}

TEST_P(HostLoading, GdbStepsOverEvents) {
  const std::string program = build("program", {"-g", source("program", R"(
    int main(void) {
      const int pid = getpid();
      TRACER_EMIT(host, step, 1, pid);
      TRACER_EMIT(host, step, 2, pid);
      _exit(0);
    })")});
  start_recording();
  const Result result = run_ok(
      command({"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "break main",
               "-ex", "run", "-ex", "next", "-ex", "next", "-ex", "next", "-ex", "kill", program}));
  EXPECT_THAT(result.out, AllOf(HasSubstr("_exit(0);"), Not(HasSubstr("signal")))) << result;
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2));
}

TEST_P(HostLoading, APluginComesAndGoesAThousandTimesWhileRulesChange) {
  plugin("plugin", R"(
    TRACER_EVENT(churn, loaded, (string, text));
    __attribute__((constructor)) static void load(void) { TRACER_EMIT(churn, loaded, "x"); step(1); }
    __attribute__((destructor)) static void unload(void) { step(2); })");
  start_recording();
  Process host(command({loader(R"(
    #include <stdio.h>
    int main(void) {
      while (getchar() == '\n') {
        puts("loading");
        fflush(stdout);
        for (int round = 0; round < 100; ++round) {
          if (dlclose(dlopen("./plugin.so", RTLD_NOW)) != 0) return 1;
          if (dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) != NULL) return 2;
        }
      }
      return 0;
    })")}));
  for (int round = 0; round < 10; ++round) {
    Process change(tracer_command({round % 2 == 0 ? "enable" : "disable-event", "-u", "churn:*"}));
    host.ask("");
    EXPECT_EQ(change.wait().status, 0);
  }
  expect_clean_end(host);
  const std::vector<int64_t> numbers = read_steps().numbers();
  EXPECT_EQ(std::ranges::count(numbers, 1), 1000);
  EXPECT_EQ(std::ranges::count(numbers, 2), 1000);
  EXPECT_THAT(read_trace(path("trace")).named("churn:loaded").size(),
              AllOf(testing::Gt(0), testing::Le(1000)));
}

TEST_P(HostLoading, ConstructorsMayLoadPluginsAndEmitAsMayDestructors) {
  plugin("inner", R"(
    TRACER_EVENT(host, inner, (i32, number));
    __attribute__((constructor)) static void load(void) { TRACER_EMIT(host, inner, 2); }
    __attribute__((destructor)) static void unload(void) { TRACER_EMIT(host, inner, 7); })");
  plugin("outer", R"(
    #include <dlfcn.h>
    __attribute__((constructor)) static void load(void) {
      step(1);
      REQUIRE(dlopen("./inner.so", RTLD_NOW) != NULL);
      step(3);
    }
    __attribute__((destructor)) static void unload(void) { step(6); })");
  const std::string program = build("program", {source("program", R"(
    #include <dlfcn.h>
    __attribute__((constructor)) static void load(void) { REQUIRE(dlopen("./outer.so", RTLD_NOW) != NULL); }
    __attribute__((destructor)) static void unload(void) { step(5); }
    int main(void) { step(4); return 0; })")},
                                    {"-ltracer", "-ldl"});
  EXPECT_EQ(record("host:*", {program}).numbers(), count_up(1, 7));
}

TEST_P(HostLoading, LibrariesMayDeclareOneNameWithTheSameOrOtherFields) {
  const auto declare = [&](const std::string& name, const char* field, const char* value) {
    plugin(name, fmt::format(R"(
      TRACER_EVENT(both, event, {});
      __attribute__((constructor)) static void load(void) {{ TRACER_EMIT(both, event, {}); }})",
                             field, value));
  };
  declare("first", "(i32, number)", "1");
  declare("same", "(i32, number)", "2");
  declare("other", "(string, text)", "\"three\"");
  const std::string program = loader(R"(
    int main(void) {
      return !dlopen("./first.so", RTLD_NOW | RTLD_GLOBAL) || !dlopen("./same.so", RTLD_NOW) ||
             !dlopen("./other.so", RTLD_NOW);
    })");
  EXPECT_THAT(
      lines(record("both:event", {program}).events),
      ElementsAre("both:event number=1", "both:event number=2", "both:event text=\"three\""));
}

TEST_P(HostLoading, PthreadExitEndsAProcessWhoseMainThreadNeverMetTheLibrary) {
  plugin("plugin", "void enter(void) { serve(); }");
  start_recording();
  Process host(command({loader(R"(
    #include <pthread.h>
    #include <stdio.h>
    static void* load(void* name) { return dlsym(dlopen("./plugin.so", RTLD_NOW), name); }
    int main(void) {
      static char name[] = "enter";
      union { void* symbol; void (*enter)(void); } found;
      pthread_t thread;
      pthread_create(&thread, NULL, load, name);
      pthread_join(thread, &found.symbol);
      found.enter();
      fputs("flushed by exit", stdout);
      pthread_exit(NULL);
    })")}));
  host.read_line();
  expect_to_follow_rules(host);
  const Result result = host.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "flushed by exit");
  EXPECT_THAT(read_steps().numbers(), ElementsAre(5));
}

}  // namespace
}  // namespace tracer::test
