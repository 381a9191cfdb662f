#include "lib/ctf/model/metadata.h"

#include <charconv>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::ctf {

std::string Attributes::text(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

std::optional<uint64_t> Attributes::number(std::string_view key) const {
  const auto found = values.find(key);
  if (found == values.end()) return std::nullopt;
  const std::string& digits = found->second;
  const bool is_negative = digits.starts_with('-');
  uint64_t number = 0;
  if (std::from_chars(digits.data() + (is_negative ? 1 : 0), digits.data() + digits.size(), number)
          .ec != std::errc()) {
    fail("{} is {}, and not a number", in_quotes(key), in_quotes(digits));
  }
  return is_negative ? -number : number;
}

}  // namespace tracer::ctf
