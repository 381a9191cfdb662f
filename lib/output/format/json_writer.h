#pragma once

#include <concepts>
#include <optional>

#include "lib/output/format/escape.h"

namespace tracer::output {

// Streams JSON into a buffer, and places its commas, colons and quotes.
class JsonWriter {
 public:
  explicit JsonWriter(TextBuffer& out) : out_(out) {}

  JsonWriter& key(std::string_view name) {
    append_json_string(next(), name);
    return open(':');
  }
  // Quicker, for a name that needs no escape.
  [[gnu::always_inline]] JsonWriter& plain_key(std::string_view name) {
    next() << '"' << name << '"';
    return open(':');
  }
  JsonWriter& begin_object() { return next(), open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return next(), open('['); }
  JsonWriter& end_array() { return close(']'); }

  void value(std::nullopt_t /*null*/) { next() << "null"; }
  void value(std::string_view text) { append_json_string(next(), text); }
  template <std::integral Integer>
  void value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      next() << (number ? "true" : "false");
    } else {
      next().number(number);
    }
  }
  template <typename Value>
  void value(const std::optional<Value>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }
  template <typename Value>
  JsonWriter& member(std::string_view name, const Value& content) {
    key(name).value(content);
    return *this;
  }

  template <typename Write>
  void object(Write write_members) {
    begin_object();
    write_members();
    end_object();
  }
  template <typename Items, typename Write>
  void array(const Items& items, Write write_item) {
    begin_array();
    for (const auto& item : items) write_item(item);
    end_array();
  }
  template <typename Items>
  void array(const Items& items) {
    array(items, [this](const auto& item) { this->value(item); });
  }

  // Where the caller writes the next value: a number in a format of its own, or what another
  // JsonWriter made.
  TextBuffer& next() {
    if (std::exchange(needs_comma_, true)) out_ << ',';
    return out_;
  }
  // The next element begins a line.
  JsonWriter& new_line() { return next(), open('\n'); }

 private:
  JsonWriter& open(char mark) {
    out_ << mark;
    needs_comma_ = false;
    return *this;
  }
  JsonWriter& close(char mark) {
    out_ << mark;
    needs_comma_ = true;
    return *this;
  }

  TextBuffer& out_;
  bool needs_comma_ = false;
};

}  // namespace tracer::output
