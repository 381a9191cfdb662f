#pragma once

// How filters compare texts. Lean.

#include <string_view>

#include "lib/filter/instruction.h"

namespace tracer::filter {

// It ends at its first NUL, or after `limit` bytes.
struct Text {
  const char* data;
  uint64_t limit;

  [[nodiscard]] char at(uint64_t index) const { return index < limit ? data[index] : '\0'; }
};

inline bool matches(std::string_view pattern, Text text) {
  size_t step = 0;
  size_t retry_step = 0;  // after the latest wildcard; 0 if there was none
  uint64_t retry_at = 0;
  for (uint64_t at = 0;;) {
    if (step < pattern.size() && pattern[step] == wildcard) {
      if (++step == pattern.size()) return true;
      retry_step = step;
      retry_at = at;
    }
    const char letter = text.at(at);
    if (letter == '\0') return step == pattern.size();
    if (step < pattern.size() && pattern[step] == letter) {
      ++step;
      ++at;
    } else if (retry_step != 0) {
      step = retry_step;
      at = ++retry_at;
    } else {
      return false;
    }
  }
}

inline bool is_same_text(Text one, Text other) {
  for (uint64_t at = 0;; ++at) {
    const char letter = one.at(at);
    if (letter != other.at(at)) return false;
    if (letter == '\0') return true;
  }
}

}  // namespace tracer::filter
