#include "lib/ctf/tsdl/scanner.h"

#include <algorithm>
#include <charconv>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  return letter == '_' || isalnum(static_cast<unsigned char>(letter)) != 0;
}

}  // namespace

void TsdlScanner::refuse(const std::string& error) const {
  fail("line {}: {}", 1 + std::ranges::count(source_.substr(0, start_), '\n'), error);
}

void TsdlScanner::skip_blanks() {
  const auto skip_past = [this](std::string_view end) {
    const size_t found = source_.find(end, at_ + 2);
    at_ = found == std::string_view::npos ? source_.size() : found + end.size();
  };
  while (at_ < source_.size()) {
    if (peek() == '/' && (peek(1) == '*' || peek(1) == '/')) {
      skip_past(peek(1) == '*' ? "*/" : "\n");
    } else if (peek() == '\0' || isspace(static_cast<unsigned char>(peek())) != 0) {
      ++at_;
    } else {
      return;
    }
  }
}

void TsdlScanner::advance() {
  skip_blanks();
  start_ = at_;
  text_.clear();
  if (peek() == 'L' && peek(1) == '"') ++at_;
  if (at_ == source_.size()) {
    kind_ = Kind::end;
  } else if (peek() == '"' || peek() == '\'') {
    scan_text();
  } else {
    kind_ = is_digit(peek()) ? Kind::number : is_word_letter(peek()) ? Kind::word : Kind::symbol;
    while (is_word_letter(peek())) ++at_;
    if (kind_ == Kind::symbol)
      at_ += source_.substr(at_).starts_with("...") ? 3 : peek() == ':' && peek(1) == '=' ? 2 : 1;
    text_ = source_.substr(start_, at_ - start_);
  }
  if (kind_ != Kind::text && text_.size() > max_name_length)
    refuse(fmt::format("a name is over {} bytes long", max_name_length));
}

char TsdlScanner::scan_escape() {
  constexpr std::string_view letters = "abfnrtv";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v";
  const bool is_hex = peek() == 'x';
  const std::string_view digits = source_.substr(at_ + (is_hex ? 1 : 0), is_hex ? 2 : 3);
  unsigned code = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, is_hex ? 16 : 8);
  if (error == std::errc()) {
    at_ = end - source_.data();
    return static_cast<char>(code);
  }
  const char letter = source_[at_++];
  const size_t found = letters.find(letter);
  return found == std::string_view::npos ? letter : meanings[found];
}

void TsdlScanner::scan_text() {
  kind_ = Kind::text;
  for (const char quote = source_[at_++];;) {
    if (at_ + 1 >= source_.size()) refuse("a text is not closed");
    if (text_.size() > max_name_length)
      refuse(fmt::format("a text is over {} bytes long", max_name_length));
    const char letter = source_[at_++];
    if (letter == quote) return;
    text_ += letter == '\\' ? scan_escape() : letter;
  }
}

bool TsdlScanner::take(std::string_view spelling) {
  if (!is(spelling)) return false;
  advance();
  return true;
}

void TsdlScanner::expect(std::string_view spelling) {
  if (!take(spelling))
    refuse(fmt::format("expected '{}', not {}", spelling,
                       kind_ == Kind::end ? "the end" : in_quotes(text_)));
}

std::string TsdlScanner::word() {
  if (kind_ != Kind::word)
    refuse(
        fmt::format("expected a name, not {}", kind_ == Kind::end ? "the end" : in_quotes(text_)));
  std::string taken = text_;
  advance();
  return taken;
}

std::string TsdlScanner::path() {
  std::string taken = word();
  while (take(".")) {
    taken += "." + word();
    if (taken.size() > max_name_length)
      refuse(fmt::format("a path is over {} bytes long", max_name_length));
  }
  return taken;
}

uint64_t TsdlScanner::number() {
  const bool is_negative = take("-");
  take("+");
  std::string_view digits = text_;
  digits = digits.substr(0, digits.find_last_not_of("uUlL") + 1);
  const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
  const char* end = digits.data() + digits.size();
  uint64_t number = 0;
  const auto result = std::from_chars(digits.data() + (is_hex ? 2 : 0), end, number,
                                      is_hex                    ? 16
                                      : digits.starts_with('0') ? 8
                                                                : 10);
  if (kind_ != Kind::number || result.ec != std::errc() || result.ptr != end)
    refuse(fmt::format("{} is not a 64-bit number", in_quotes(text_)));
  advance();
  return is_negative ? -number : number;
}

std::string TsdlScanner::value() {
  if (kind_ == Kind::word) return path();
  if (is("-")) return std::to_string(static_cast<int64_t>(number()));
  if (kind_ != Kind::text) return std::to_string(number());
  std::string taken = text_;
  advance();
  return taken;
}

}  // namespace tracer::ctf
