#include "lib/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace tracer {
namespace {

// Edits that make `pattern` match `text`, ignoring case. A swap of neighbours is one edit.
size_t edit_distance(std::string_view pattern, std::string_view text) {
  const auto same = [](unsigned char a, unsigned char b) { return tolower(a) == tolower(b); };
  std::vector<size_t> before(text.size() + 1);
  std::vector<size_t> above(text.size() + 1);
  std::vector<size_t> row(text.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < pattern.size(); ++i) {
    before.swap(above);
    above.swap(row);
    const size_t cost = pattern[i] == '*' ? 0 : 1;
    row[0] = above[0] + cost;
    for (size_t j = 0; j < text.size(); ++j) {
      const size_t replace = above[j] + (same(pattern[i], text[j]) ? 0 : cost);
      row[j + 1] = std::min({replace, above[j + 1] + cost, row[j] + cost});
      if (i > 0 && j > 0 && same(pattern[i], text[j - 1]) && same(pattern[i - 1], text[j])) {
        row[j + 1] = std::min(row[j + 1], before[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  size_t at = 0;
  size_t position = 0;
  size_t after_star = std::string_view::npos;
  size_t star_position = 0;
  while (position < text.size()) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      star_position = position;
      continue;
    }
    const size_t literal = at + 1 < pattern.size() && pattern[at] == '\\' ? at + 1 : at;
    if (literal < pattern.size() && pattern[literal] == text[position]) {
      at = literal + 1;
      ++position;
    } else if (after_star == std::string_view::npos) {
      return false;
    } else {
      at = after_star;
      position = ++star_position;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ' || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t max_size = 300;
  return "'" + printable(text.substr(0, max_size)) + (text.size() > max_size ? "...'" : "'");
}

bool is_identifier(std::string_view text) {
  const auto fits = [](unsigned char letter) { return isalnum(letter) != 0 || letter == '_'; };
  return !text.empty() && isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, fits);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<std::string> nearest_name(std::string_view pattern,
                                        const std::vector<std::string>& candidates) {
  const size_t letters = pattern.size() - std::ranges::count(pattern, '*');
  size_t best = std::clamp<size_t>(letters / 3, 1, 3) + 1;
  std::optional<std::string> nearest;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(pattern, candidate);
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggest(std::string_view name, const std::vector<std::string>& known,
                    std::string_view advice) {
  constexpr size_t max_size = 255;  // bounds the time that comparing takes
  if (const auto nearest = nearest_name(name.substr(0, max_size), known)) {
    return fmt::format("; did you mean {}?", in_quotes(*nearest));
  }
  return advice.empty() ? "" : fmt::format("; {}", advice);
}

}  // namespace tracer
