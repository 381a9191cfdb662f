// Names for the addresses of programs that have no libtracer.

#include <nlohmann/json.hpp>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class Symbols : public KernelTest {
 protected:
  std::string functions_of(const std::string& trace) {
    return nlohmann::json::parse(ok("analyze cpu --json " + trace).out)["functions"].dump();
  }
};

TEST_F(Symbols, AreKnownForAChildThatHasEnded) {
  record("--profile cpu", {"sh", "-c", program("probed") + " spin 500; true"});
  EXPECT_THAT(functions_of("trace"), HasSubstr(R"("spin")"));
}

TEST_F(Symbols, AreKnownForAProcessThatWasAlreadyRunningInEachChunk) {
  Process spinner = start_program("probed", {"spin", "600000"});
  // Until then it has not mapped all its code.
  ASSERT_TRUE(eventually([&] {
    return run(command({"grep", "-q", "libc", "/proc/" + std::to_string(spinner.pid()) + "/maps"}))
               .status == 0;
  }));
  start_session_for(spinner.pid(), {"--sample=200"});
  for (int chunk = 0; chunk < 2; ++chunk) {
    ASSERT_TRUE(eventually([&] {
      const auto archive = nlohmann::json::parse(ok("rotate --json").out);
      sleep_ns(100 * millisecond);
      return ok("view " + archive["path"].get<std::string>()).out.find("<spin") !=
             std::string::npos;
    }));
  }
  ok("destroy");
  for (const Event& event : read_trace(path("trace")).named("tracer_state:mapping"))
    EXPECT_EQ(event.fields.number("pid"), spinner.pid());
}

TEST_F(Symbols, AreKnownForAProgramThatATrackedProcessTurnsInto) {
  Process shell(command({"sh", "-c", "read line; exec " + program("probed") + " spin 600000"}));
  create_session_for(shell.pid());
  ok("enable-channel -k often --switch-timer 50ms");
  enable("-c often --sample=200");
  ok("start");
  shell.write_line("");
  run_program("probed", {"calls", "1"});
  // The state dump has only the shell.
  ASSERT_TRUE(eventually([&] {
    return tracer({"view", "trace"}).out.find("<spin") != std::string::npos;
  }));
  ok("stop");
  for (const Event& event : read_trace(path("trace")).named("tracer_state:mapping"))
    EXPECT_EQ(event.fields.number("pid"), shell.pid());
}

TEST_F(Symbols, AreNotTakenFromAFileThatHasChanged) {
  std::filesystem::copy(program("probed"), path("copy"));
  record("--sample=200", {path("copy"), "spin", "500"});
  EXPECT_THAT(ok("view trace").out, HasSubstr("<spin"));
  std::filesystem::remove(path("copy"));
  std::filesystem::copy(program("emitter"), path("copy"));
  EXPECT_THAT(
      ok("view trace --format jsonl").out,
      AllOf(HasSubstr(R"("object":")" + path("copy") + R"("})"), Not(HasSubstr(R"("spin")"))));
}

}  // namespace
}  // namespace tracer::test
