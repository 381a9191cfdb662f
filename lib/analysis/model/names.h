#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tracer::analysis {

// A text of the trace, as a number. 0 is the empty text.
using Name = uint32_t;

class Names {
 public:
  static constexpr size_t most_bytes = size_t{128} << 20U;

  Names() {
    of("");
    overflow_ = of("(too many names)");
  }

  Name of(std::string_view text) {
    constexpr size_t overhead = 96;
    if (const auto found = numbers_.find(text); found != numbers_.end()) return found->second;
    if (bytes_ > most_bytes) return overflow_;
    bytes_ += text.size() + overhead;
    const auto name = static_cast<Name>(texts_.size());
    numbers_.emplace(texts_.emplace_back(text), name);
    return name;
  }
  const std::string& operator[](Name name) const { return texts_[name]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Name> numbers_;
  size_t bytes_ = 0;
  Name overflow_ = 0;
};

}  // namespace tracer::analysis
