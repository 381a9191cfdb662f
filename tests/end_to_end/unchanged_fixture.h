#pragma once

#include <nlohmann/json.hpp>

#include <set>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {

template <typename Fixture>
class WithFailures : public Fixture {
 protected:
  // The command must fail for `cause`, and leave the sessions, the triggers and the files as they
  // were.
  void expect_no_change(std::string_view line, const std::string& cause) {
    SCOPED_TRACE(line);
    const nlohmann::json before = observe();
    const Result result = this->tracer(split(line, ' '));
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_THAT(nlohmann::json::diff(before, observe()).dump(), "[]");
  }

 private:
  nlohmann::json observe() {
    std::set<std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(this->home()))
      files.insert(entry.path());
    return {nlohmann::json::parse(this->ok("list --json").out),
            nlohmann::json::parse(this->ok("list-triggers --json").out), files};
  }
};

}  // namespace tracer::test
