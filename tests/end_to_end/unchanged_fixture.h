#pragma once

#include <nlohmann/json.hpp>

#include <regex>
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
    // The advice on an absent application depends on which programs other tests are running.
    const auto parse = [this](std::string_view line) {
      static const std::regex advice(R"((no application (that )?registered)[^"]*)");
      return nlohmann::json::parse(std::regex_replace(this->ok(line).out, advice, "$1"));
    };
    return {parse("list --json"), parse("list-triggers --json"), files};
  }
};

}  // namespace tracer::test
