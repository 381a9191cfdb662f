#pragma once

#include <pwd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {

// A name or an id.
inline uint32_t parse_user(const std::string& text, std::string_view option) {
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  if (text.find_first_not_of("0123456789") != std::string::npos ||
      parse_count(text, option) >= UINT32_MAX) {
    fail("{}: there is no user {}", option, in_quotes(text));
  }
  return static_cast<uint32_t>(parse_count(text, option));
}

}  // namespace tracer::cli
