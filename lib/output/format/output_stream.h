#pragma once

#include "lib/output/format/text_buffer.h"

namespace tracer::output {

// Writes a TextBuffer to a descriptor, in large pieces.
class OutputStream {
 public:
  // Whoever read the pipe has gone.
  struct Closed {};

  OutputStream(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}

  [[nodiscard]] TextBuffer& buffer() { return buffer_; }
  void flush_if_full() {
    if (buffer_.view().size() >= 60'000) flush();
  }
  void flush();
  // Past the buffer.
  void write(std::string_view rest) const;

 private:
  int fd_;
  std::string name_;
  TextBuffer buffer_;
};

}  // namespace tracer::output
