#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tracer::ctf {

// The tokens of the metadata language, one at a time. Every complaint is an Error with a line.
class TsdlScanner {
 public:
  enum class Kind { end, word, number, text, symbol };

  // Call advance() first.
  explicit TsdlScanner(std::string_view source) : source_(source) {}

  void advance();
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] size_t offset() const { return start_; }
  [[nodiscard]] bool is(std::string_view spelling) const {
    return kind_ != Kind::text && text_ == spelling;
  }

  bool take(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string word();
  std::string path();  // words with dots between them
  uint64_t number();   // with any sign; a negative one wraps
  std::string value();

  [[noreturn]] void refuse(const std::string& error) const;

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  void skip_blanks();
  void scan_text();
  char scan_escape();

  std::string_view source_;
  size_t at_ = 0;
  size_t start_ = 0;
  Kind kind_ = Kind::end;
  std::string text_;
};

}  // namespace tracer::ctf
