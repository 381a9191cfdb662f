#pragma once

// The module's tests run in guests, on what tests/module/build left in TRACER_TEST_MODULES.

#include <fmt/core.h>

#include "lib/base/file.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {

constexpr const char* storm_trigger = "/sys/module/tracer_storm/parameters/run";
constexpr const char* greeting_trigger = "/sys/module/tracer_example/parameters/greet";

std::string module_file(std::string_view name);
bool is_loaded(std::string_view name);
// These two return 0 or an errno.
int load(std::string_view name, const char* parameters = "");
int unload(const char* name);

// Throws if the kernel refuses.
void write_setting(const std::string& path, std::string_view value);
// The number after the label, in a file such as /proc/meminfo.
int64_t statistic(const std::string& path, std::string_view label);

// Begins with no module loaded, and fails unless all can be unloaded at the end.
class ModuleTest : public GuestTest {
 protected:
  void TearDown() override;

  // One of the current session's totals.
  uint64_t total(std::string_view name);
  pid_t consumer_pid();

 private:
  uint64_t reported(std::string_view line, std::string_view pointer);
};

// Begins with tracer.ko, the example and the storm.
class LoadedModuleTest : public ModuleTest {
 protected:
  void SetUp() override;
};

}  // namespace tracer::test
