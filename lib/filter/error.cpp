#include <algorithm>

#include "lib/base/text.h"
#include "lib/filter/filter.h"

namespace tracer::filter {
namespace {

bool continues_character(char byte) { return (static_cast<uint8_t>(byte) & 0xc0U) == 0x80U; }

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](char byte) { return byte == '\n' || byte == '\t' || byte == '\r'; }, ' ');
  return printable(line);
}

std::string describe(std::string_view expression, size_t position, const std::string& problem) {
  constexpr size_t reach = 60;
  position = std::min(position, expression.size());
  size_t begin = position - std::min(position, reach);
  size_t end = std::min(expression.size(), position + reach);
  while (begin < position && continues_character(expression[begin])) ++begin;
  while (end > position && end < expression.size() && continues_character(expression[end])) --end;

  const std::string before =
      (begin == 0 ? "" : "...") + on_one_line(expression.substr(begin, position - begin));
  const size_t column = before.size() - std::ranges::count_if(before, continues_character);
  return fmt::format("bad filter: {}\n  {}{}{}\n  {}^", problem, before,
                     on_one_line(expression.substr(position, end - position)),
                     end == expression.size() ? "" : "...", std::string(column, ' '));
}

}  // namespace

FilterError::FilterError(std::string_view expression, size_t position, const std::string& problem)
    : UsageError(describe(expression, position, problem)) {}

}  // namespace tracer::filter
