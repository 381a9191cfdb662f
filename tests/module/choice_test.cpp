#include <fstream>

#include "tests/module/fixture.h"

namespace tracer::test {
namespace {

class Choice : public ModuleTest {
 protected:
  static std::string built() { return read_file(module_file("tracer")).value(); }

  // Makes this the only module that modprobe knows.
  void install(const std::string& bytes) {
    const std::string release = split(read_file("/proc/sys/kernel/osrelease").value(), '\n').at(0);
    const std::string folder = path("root/lib/modules/" + release);
    std::filesystem::create_directories(folder);
    std::ofstream(folder + "/tracer.ko") << bytes;
    run_ok(command({"depmod", "--basedir", path("root")}));
    set_variable("MODPROBE_OPTIONS", "--dirname " + path("root"));
  }

  // Records with no back end named, and returns what is said about the choice.
  std::vector<std::string> record_by_default() {
    const Result result = tracer_ok({"record", "-o", "trace", "--syscall", "lseek", "--",
                                     program("kernel_workload"), "seek", "3"});
    EXPECT_EQ(seeks(read_trace(path("trace"))), counting(3));
    std::vector<std::string> lines = split(result.err, '\n');
    std::erase_if(lines, [](const std::string& line) {
      return !glob_matches("*module*", line) && !glob_matches("*eBPF*", line);
    });
    return lines;
  }

  void expect_fallback(const std::string& cause) {
    EXPECT_THAT(record_by_default(), ElementsAre(AllOf(HasSubstr("with eBPF"), HasSubstr(cause))));
    expect_refusal("record -o forced --backend kmod --syscall lseek -- true", 1, cause);
    EXPECT_FALSE(is_loaded("tracer"));
  }
};

TEST_F(Choice, ALoadedModuleIsUsed) {
  ASSERT_EQ(load("tracer"), 0);
  EXPECT_THAT(record_by_default(), ElementsAre(HasSubstr("with the tracer module")));
}

TEST_F(Choice, AnInstalledModuleIsLoadedUnlessEbpfIsAskedFor) {
  install(built());
  ok("record -o forced --backend bpf --syscall lseek -- true");
  EXPECT_FALSE(is_loaded("tracer"));
  EXPECT_THAT(record_by_default(), ElementsAre(HasSubstr("with the tracer module")));
  EXPECT_TRUE(is_loaded("tracer"));
}

TEST_F(Choice, AMissingModuleGetsOneLine) { expect_fallback("not installed"); }

// A kernel with versioned symbols ignores the release that begins the magic, so a flag is changed.
TEST_F(Choice, AMismatchedModuleGetsOneLine) {
  std::string bytes = built();
  bytes.replace(bytes.find(" SMP ", bytes.find("vermagic=")), 5, " XXX ");
  install(bytes);
  expect_fallback("does not match this kernel");
}

// Last, since only a reboot ends the enforcement.
TEST_F(Choice, AnUnsignedModuleGetsOneLine) {
  install(built());
  write_setting("/sys/module/module/parameters/sig_enforce", "1");
  expect_fallback("not signed");
}

}  // namespace
}  // namespace tracer::test
