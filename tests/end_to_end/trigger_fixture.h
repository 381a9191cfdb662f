#pragma once

// What the tests of triggers share, for any fixture that runs commands.

#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {

template <typename Fixture>
class WithTriggers : public Fixture {
 protected:
  using Json = nlohmann::json;

  // The only trigger, as `list-triggers --json` shows it.
  Json trigger() {
    const Json all = Json::parse(this->ok("list-triggers --json").out).at("triggers");
    EXPECT_EQ(all.size(), 1U);
    return all.at(0);
  }

  // The same, once it has done all that its matches call for.
  Json settled_trigger() {
    Json shown;
    EXPECT_TRUE(eventually([&] {
      shown = trigger();
      return std::ranges::all_of(shown.at("actions"),
                                 [](const Json& action) { return action.at("pending") == 0; });
    }));
    return shown;
  }

  static Process subscribed(const Command& command) {
    Process listener(command);
    EXPECT_TRUE(eventually(
        [&] { return listener.errors_so_far().find("Listening") != std::string::npos; }));
    return listener;
  }

  Process listen(const std::string& options = "") {
    return subscribed(this->tracer_command(split("listen " + options, ' ')));
  }

  static Json hear(Process& listener) { return Json::parse(listener.read_line()); }
};

}  // namespace tracer::test
