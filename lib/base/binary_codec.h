#pragma once

// Values as they lie in memory, and texts as a 32-bit size and that many bytes. Lean.

#include <cstdint>
#include <cstring>
#include <string_view>

namespace tracer::binary {

// `Buffer` has append(const char*, size_t), data() and size().
template <typename Buffer>
class Encoder {
 public:
  explicit Encoder(Buffer& buffer) : buffer_(buffer) {}

  template <typename T>
  Encoder& value(const T& item) {
    return bytes({reinterpret_cast<const char*>(&item), sizeof item});
  }
  Encoder& text(std::string_view item) {
    return value(static_cast<uint32_t>(item.size())).bytes(item);
  }
  Encoder& bytes(std::string_view item) {
    buffer_.append(item.data(), item.size());
    return *this;
  }

 protected:
  Buffer& buffer_;
};

// Reads zeros and empty texts past the end, and remembers that it did.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes = {}) : rest_(bytes) {}

  template <typename T>
  T value() {
    T item{};
    const std::string_view raw = take(sizeof item);
    if (!raw.empty()) std::memcpy(&item, raw.data(), sizeof item);
    return item;
  }
  std::string_view text() { return take(value<uint32_t>()); }
  std::string_view take(size_t size) {
    if (size > rest_.size()) overran_ = true;
    if (overran_) return {};
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

}  // namespace tracer::binary
