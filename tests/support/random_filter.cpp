#include "tests/support/random_filter.h"

#include <fmt/core.h>

#include <array>
#include <limits>

namespace tracer::test {

int64_t RandomFilters::integer() {
  constexpr std::array<int64_t, 12> edges{
      INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, UINT32_MAX, 63, 64, 255, -128, 65535, -1, 0};
  const size_t kind = below(8);
  if (kind == 0) return static_cast<int64_t>(random_());
  return kind < 3 ? pick(edges) : static_cast<int64_t>(below(9)) - 3;
}

double RandomFilters::real() {
  using Limits = std::numeric_limits<double>;
  constexpr std::array edges{Limits::quiet_NaN(), Limits::infinity(), -0.0, 1e30};
  return below(6) == 0 ? pick(edges) : (static_cast<double>(below(13)) - 4) / 2;
}

std::string RandomFilters::text() {
  std::string letters(below(6), 'a');
  for (char& letter : letters) letter = pick(std::string_view("aaabb*\xe9"));
  return letters;
}

std::string RandomFilters::pattern() {
  constexpr std::array pieces{"a", "a", "b", "*", "*", "\\*", "\\xe9"};
  std::string text = "\"";
  for (size_t left = below(6); left > 0; --left) text += pick(pieces);
  return text + '"';
}

std::string RandomFilters::text_test() {
  const std::string field = pick(names_.texts);
  const std::string relation = below(2) == 0 ? " == " : " != ";
  const size_t kind = below(5);
  if (kind == 0) return field + relation + pick(names_.texts);
  const std::string first = pattern();
  if (kind == 1) return first + relation + field;
  return kind == 2 ? fmt::format("{} in ({}, {})", field, first, pattern())
                   : field + relation + first;
}

std::string RandomFilters::integer_term(int depth) {
  constexpr std::array infixes{"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"};
  constexpr std::array prefixes{"-", "~", "!", "+"};
  const size_t kind = below(depth <= 0 ? 5 : 10);
  if (kind < 2) return std::to_string(integer());
  if (kind == 2 && !names_.arrays.empty()) {
    const size_t index = below(5);
    return fmt::format("{}[{}]", pick(names_.arrays), index);
  }
  if (kind < 5) return pick(names_.integers);
  if (kind == 5) return "(" + expression(depth - 1) + ")";
  const std::string first = integer_term(depth - 1);
  if (kind == 6) return fmt::format("{}({})", pick(prefixes), first);
  const std::string other = integer_term(depth - 1);
  return fmt::format("({} {} {})", first, pick(infixes), other);
}

std::string RandomFilters::number_term(int depth) {
  constexpr std::array infixes{"+", "-", "*", "/"};
  constexpr std::array constants{"0.0", "1.5", "-2.", ".5", "1e30"};
  const size_t kind = names_.reals.empty() ? 0 : below(depth <= 0 ? 7 : 9);
  if (kind < 4) return integer_term(depth);
  if (kind < 7) return kind == 4 ? pick(constants) : pick(names_.reals);
  const std::string first = number_term(depth - 1);
  if (kind == 7) return "-(" + first + ")";
  const std::string other = number_term(depth - 1);
  return fmt::format("({} {} {})", first, pick(infixes), other);
}

std::string RandomFilters::expression(int depth) {
  constexpr std::array relations{"==", "!=", "<", "<=", ">", ">="};
  const size_t kind = below(depth <= 0 ? 7 : 12);
  if (kind < 2 && !names_.texts.empty()) return text_test();
  if (kind >= 7) {
    const std::string first = expression(depth - 1);
    if (kind == 7) return "!(" + first + ")";
    return fmt::format("({} {} {})", first, kind < 10 ? "||" : "&&", expression(depth - 1));
  }
  if (kind == 2) return integer_term(depth - 1);
  const std::string first = number_term(depth - 1);
  const std::string other = number_term(depth - 1);
  if (kind == 3) return fmt::format("{} in ({}, {})", first, other, number_term(0));
  return fmt::format("{} {} {}", first, pick(relations), other);
}

}  // namespace tracer::test
