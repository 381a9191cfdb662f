#include "cli/options/log_level.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

struct LevelNames {
  std::string_view name;
  std::string_view short_name;
};

// A level's number is its place here.
constexpr std::array<LevelNames, 15> levels{{
    {"EMERGENCY", "EMERG"},
    {"ALERT", "ALERT"},
    {"CRITICAL", "CRIT"},
    {"ERROR", "ERR"},
    {"WARNING", "WARNING"},
    {"NOTICE", "NOTICE"},
    {"INFO", "INFO"},
    {"DEBUG_SYSTEM", "SYSTEM"},
    {"DEBUG_PROGRAM", "PROGRAM"},
    {"DEBUG_PROCESS", "PROCESS"},
    {"DEBUG_MODULE", "MODULE"},
    {"DEBUG_UNIT", "UNIT"},
    {"DEBUG_FUNCTION", "FUNCTION"},
    {"DEBUG_LINE", "LINE"},
    {"DEBUG", "DEBUG"},
}};

}  // namespace

int parse_log_level(std::string_view text, std::string_view option) {
  constexpr std::string_view prefix = "TRACE_";
  std::string name(text);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return toupper(letter); });
  if (name.starts_with(prefix)) name.erase(0, prefix.size());
  int level = 0;
  for (const LevelNames& known : levels) {
    if (name == known.name || name == known.short_name || text == std::to_string(level))
      return level;
    ++level;
  }
  fail_usage(
      "{}: {} is not a log level; write EMERGENCY, ALERT, CRITICAL, ERROR, WARNING, NOTICE, INFO, "
      "DEBUG, or 0 to 14",
      option, in_quotes(text));
}

std::string log_level_name(int level) {
  const auto index = static_cast<size_t>(level);
  return index < levels.size() ? std::string(levels.at(index).name) : std::to_string(level);
}

}  // namespace tracer::cli
