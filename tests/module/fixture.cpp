#include "tests/module/fixture.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "lib/base/error.h"

namespace tracer::test {

std::string module_file(std::string_view name) {
  const char* folder = getenv("TRACER_TEST_MODULES");
  if (folder == nullptr) fail("set TRACER_TEST_MODULES to a folder made by tests/module/build");
  return fmt::format("{}/{}.ko", folder, name);
}

bool is_loaded(std::string_view name) {
  return std::filesystem::exists(fmt::format("/sys/module/{}", name));
}

int load(std::string_view name, const char* parameters) {
  const Fd file(open(module_file(name).c_str(), O_RDONLY | O_CLOEXEC));
  return file && syscall(SYS_finit_module, file.get(), parameters, 0) == 0 ? 0 : errno;
}

int unload(const char* name) {
  return syscall(SYS_delete_module, name, O_NONBLOCK) == 0 ? 0 : errno;
}

void write_setting(const std::string& path, std::string_view value) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_at(file.get(), value, 0)) fail_errno("cannot write {} to {}", value, path);
}

int64_t statistic(const std::string& path, std::string_view label) {
  for (const std::string& line : split(read_file(path).value(), '\n')) {
    if (line.starts_with(label)) return std::stoll(line.substr(label.size()));
  }
  fail("{} has no {}", path, label);
}

void ModuleTest::TearDown() {
  if (!in_guest()) return;
  if (daemon_pid()) tracer({"daemon", "stop"});
  for (const char* name : {"tracer_storm", "tracer_example", "tracer"}) {
    EXPECT_TRUE(eventually([&] { return !is_loaded(name) || unload(name) == 0; }))
        << name << " stays in use";
  }
}

uint64_t ModuleTest::reported(std::string_view line, std::string_view pointer) {
  using nlohmann::json;
  return json::parse(ok(line).out).at(json::json_pointer(std::string(pointer)));
}

uint64_t ModuleTest::total(std::string_view name) {
  return reported("status --json", fmt::format("/totals/{}", name));
}

pid_t ModuleTest::consumer_pid() {
  return static_cast<pid_t>(reported("daemon status --json", "/consumerd_pid"));
}

void LoadedModuleTest::SetUp() {
  ModuleTest::SetUp();
  if (IsSkipped() || HasFailure()) return;
  for (const char* name : {"tracer", "tracer_example", "tracer_storm"})
    ASSERT_EQ(load(name), 0) << name;
}

}  // namespace tracer::test
