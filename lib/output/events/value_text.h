#pragma once

// A trace's values, for people and as JSON.

#include "lib/ctf/read/value.h"
#include "lib/output/format/json_writer.h"

namespace tracer::output {

// A reader that keeps numbers in doubles needs pointers, and other integers over 53 bits, as texts.
enum class Integers : uint8_t { as_numbers, for_doubles };

void append_readable(TextBuffer& out, const ctf::Value& value);

// JSON has no NaN or infinity, so those are strings. A variant is what it chose.
void write_value(JsonWriter& json, const ctf::Value& value,
                 Integers integers = Integers::as_numbers);
void write_members(JsonWriter& json, ctf::Siblings members,
                   Integers integers = Integers::as_numbers);
// The value alone.
void append_json(TextBuffer& out, const ctf::Value& value);

}  // namespace tracer::output
