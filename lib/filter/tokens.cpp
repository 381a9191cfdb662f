#include "lib/filter/tokens.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "lib/base/units.h"
#include "lib/filter/filter.h"

namespace tracer::filter {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  const char lower = static_cast<char>(letter | 0x20);
  return is_digit(letter) || letter == '_' || (lower >= 'a' && lower <= 'z');
}

template <typename Number, typename... Base>
std::errc read_whole(std::string_view digits, Number& number, Base... base) {
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, number, base...);
  return result.ptr == end ? result.ec : std::errc::invalid_argument;
}

class Scanner {
 public:
  explicit Scanner(std::string_view expression) : expression_(expression) {}

  Token next() {
    while (at_ < expression_.size() && std::string_view(" \t\r\n").find(peek()) != npos) ++at_;
    start_ = at_;
    if (at_ == expression_.size()) return {Token::Kind::end, at_};
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    if (is_word_letter(peek()) || peek() == '$') return name();
    return peek() == '"' ? text() : symbol();
  }

 private:
  static constexpr size_t npos = std::string_view::npos;

  [[nodiscard]] char peek(size_t ahead = 0) const {
    return at_ + ahead < expression_.size() ? expression_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view taken() const { return expression_.substr(start_, at_ - start_); }
  [[noreturn]] void refuse(const std::string& problem) const {
    throw FilterError(expression_, start_, problem);
  }

  // A context's name may go on as in $ctx.perf:cpu:stalled-cycles-frontend.
  Token name() {
    const bool is_special = peek() == '$';
    bool has_colon = false;
    for (++at_;; ++at_) {
      const bool joins = peek() == '.' || (is_special && peek() == ':') ||
                         (has_colon && peek() == '-' && !is_digit(peek(1)));
      if (!is_word_letter(peek()) && !(joins && is_word_letter(peek(1)))) break;
      has_colon |= peek() == ':';
    }
    return {Token::Kind::name, start_, std::string(taken())};
  }

  Token number() {
    const bool is_hex = peek() == '0' && (peek(1) | 0x20) == 'x';
    const char exponent = is_hex ? 'p' : 'e';
    while (is_word_letter(peek()) || peek() == '.' ||
           ((peek() == '+' || peek() == '-') && (expression_[at_ - 1] | 0x20) == exponent)) {
      ++at_;
    }
    const std::string_view word = taken();
    if (!is_hex && std::string_view("smnh").find(word.back()) != npos) return time(word);

    std::string_view digits = word.substr(is_hex ? 2 : 0);
    std::errc error{};
    Token token{Token::Kind::integer, start_};
    if (digits.find_first_of(is_hex ? ".pP" : ".eE") != npos) {
      if (std::string_view("fFlL").find(digits.back()) != npos) digits.remove_suffix(1);
      double real = 0;
      error =
          read_whole(digits, real, is_hex ? std::chars_format::hex : std::chars_format::general);
      token = {Token::Kind::real, start_, {}, std::bit_cast<int64_t>(real)};
    } else {
      digits = digits.substr(0, digits.find_last_not_of("uUlL") + 1);
      uint64_t value = 0;
      error = read_whole(digits, value, is_hex ? 16 : digits.starts_with('0') ? 8 : 10);
      token.integer = static_cast<int64_t>(value);
    }
    if (error == std::errc::result_out_of_range) refuse("this number does not fit in 64 bits");
    if (error != std::errc()) refuse("this is not a number, nor a time such as 5ms");
    return token;
  }

  [[nodiscard]] Token time(std::string_view word) const {
    try {
      return {Token::Kind::integer, start_, {}, static_cast<int64_t>(parse_duration(word, "", 1))};
    } catch (const UsageError&) {
      refuse("this is not a time; write a number with ns, us, ms, s, m or h");
    }
  }

  char escaped() {
    constexpr std::string_view letters = "\\\"'*?abfnrtv";
    constexpr std::string_view meanings = "\\\"'*?\a\b\f\n\r\t\v";
    if (const size_t found = letters.find(peek(1)); found != npos) {
      at_ += 2;
      return meanings[found];
    }
    uint8_t byte = 0;
    if (peek(1) != 'x' || peek(3) == '\0' ||
        read_whole(expression_.substr(at_ + 2, 2), byte, 16) != std::errc() || byte == 0) {
      throw FilterError(expression_, at_, R"(unknown escape; write \\ for a backslash)");
    }
    at_ += 4;
    return static_cast<char>(byte);
  }

  Token text() {
    std::string pattern;
    for (++at_; peek() != '"';) {
      if (peek() == '\0') refuse("this text has no closing quote");
      if (peek() == '\\') {
        pattern += escaped();
      } else if (const char letter = expression_[at_++]; letter != '*') {
        pattern += letter;
      } else if (!pattern.ends_with(wildcard)) {
        pattern += wildcard;
      }
    }
    ++at_;
    if (pattern.size() > max_text_size)
      refuse(fmt::format("a text has at most {} bytes", max_text_size));
    return {Token::Kind::text, start_, pattern};
  }

  Token symbol() {
    constexpr std::array pairs{"&&", "||", "==", "!=", "<=", ">=", "<<", ">>"};
    if (std::ranges::count(pairs, expression_.substr(at_, 2)) != 0) {
      at_ += 2;
    } else if (std::string_view("()[].,+-*/%&|^~!<>").find(peek()) != npos) {
      ++at_;
    } else if (peek() == '=') {
      refuse("compare with '=='");
    } else {
      refuse(peek() == '\'' ? "put a text in double quotes" : "this has no meaning in a filter");
    }
    return {Token::Kind::symbol, start_, std::string(taken())};
  }

  std::string_view expression_;
  size_t at_ = 0;
  size_t start_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view expression) {
  Scanner scanner(expression);
  std::vector<Token> tokens;
  do {
    tokens.push_back(scanner.next());
  } while (tokens.back().kind != Token::Kind::end);
  return tokens;
}

}  // namespace tracer::filter
