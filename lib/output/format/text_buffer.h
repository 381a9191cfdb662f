#pragma once

#include <string>

#include <charconv>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

namespace tracer::output {

// Text that is put together a few bytes at a time.
class TextBuffer {
 public:
  TextBuffer& operator<<(std::string_view text) {
    std::memcpy(room(text.size()), text.data() == nullptr ? "" : text.data(), text.size());
    size_ += text.size();
    return *this;
  }
  TextBuffer& operator<<(char letter) {
    *room(1) = letter;
    ++size_;
    return *this;
  }

  template <typename Number, typename... Base>
  TextBuffer& number(Number value, Base... base) {
    constexpr size_t longest = 72;
    char* start = room(longest);
    size_ += std::to_chars(start, start + longest, value, base...).ptr - start;
    return *this;
  }

  // `value` over ten to the power of `Places`.
  template <int Places>
  TextBuffer& decimal(uint64_t value) {
    uint64_t scale = 1;
    for (int place = 0; place < Places; ++place) scale *= 10;
    number(value / scale);
    // The 1 keeps the zeros, and gives way to the point.
    const size_t point = size_;
    number(static_cast<uint32_t>(scale + value % scale));
    bytes_[point] = '.';
    return *this;
  }

  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }
  [[nodiscard]] std::string take() { return {bytes_.data(), std::exchange(size_, 0)}; }
  void clear() { size_ = 0; }

 private:
  char* room(size_t size) {
    if (size > bytes_.size() - size_) [[unlikely]]
      bytes_.resize(2 * (size_ + size));
    return bytes_.data() + size_;
  }

  std::string bytes_;
  size_t size_ = 0;
};

}  // namespace tracer::output
