#pragma once

#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// A JSON object of CTF 2 metadata. A property of the wrong type throws, and so does a missing one
// that has no default.
class Properties {
 public:
  using Json = nlohmann::json;

  explicit Properties(const Json& object) : object_(object) {
    if (!object.is_object()) fail("there is {} where an object belongs", object.type_name());
  }

  [[nodiscard]] bool has(const char* key) const { return object_.contains(key); }
  [[nodiscard]] const Json& get(const char* key) const {
    if (!has(key)) fail("{} is missing", in_quotes(key));
    return object_.at(key);
  }
  // A negative one wraps.
  [[nodiscard]] uint64_t integer(const char* key, std::optional<uint64_t> usual = {}) const {
    return usual && !has(key) ? *usual : as_integer(get(key), key);
  }
  [[nodiscard]] uint64_t count(const char* key, std::optional<uint64_t> usual = {}) const {
    if (has(key) && !get(key).is_number_unsigned()) refuse(key, "an integer from 0 up");
    return integer(key, usual);
  }
  [[nodiscard]] std::string text(const char* key, const char* usual = nullptr) const {
    return usual != nullptr && !has(key) ? usual : as_text(get(key), key);
  }
  // These two are empty if they are missing.
  [[nodiscard]] const Json& array(const char* key) const {
    static const Json empty = Json::array();
    if (has(key) && !get(key).is_array()) refuse(key, "an array");
    return has(key) ? get(key) : empty;
  }
  [[nodiscard]] const Json& object(const char* key) const {
    static const Json empty = Json::object();
    if (has(key) && !get(key).is_object()) refuse(key, "an object");
    return has(key) ? get(key) : empty;
  }
  // The place of a text among its possible values.
  [[nodiscard]] size_t choice(const char* key, const std::vector<std::string>& values,
                              const char* usual = nullptr) const {
    const auto found = std::ranges::find(values, text(key, usual));
    if (found == values.end()) refuse(key, "one of " + join(values, ", "));
    return found - values.begin();
  }

  static uint64_t as_integer(const Json& value, std::string_view key) {
    if (!value.is_number_integer()) refuse(key, "an integer of at most 64 bits");
    return value.get<uint64_t>();
  }
  static std::string as_text(const Json& value, std::string_view key) {
    if (!value.is_string()) refuse(key, "a string");
    return limited(value.get<std::string>());
  }
  static std::string limited(std::string text) {
    if (text.size() > max_name_length) fail("a text is over {} bytes long", max_name_length);
    return text;
  }
  [[noreturn]] static void refuse(std::string_view key, std::string_view expected) {
    fail("{} is not {}", in_quotes(key), expected);
  }

 private:
  const Json& object_;
};

}  // namespace tracer::ctf
