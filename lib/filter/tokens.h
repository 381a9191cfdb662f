#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tracer::filter {

struct Token {
  enum class Kind { end, integer, real, text, name, symbol };

  Kind kind = Kind::end;
  size_t position = 0;
  std::string text = {};  // a name with any '$', a symbol, or a text in the form of a pattern
  int64_t integer = 0;    // of a real, its bits
};

// The last token is `end`. Throws FilterError.
std::vector<Token> tokenize(std::string_view expression);

}  // namespace tracer::filter
