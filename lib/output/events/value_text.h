#pragma once

// A trace's values, for people and as JSON.

#include "lib/ctf/read/value.h"
#include "lib/output/format/json_writer.h"

namespace tracer::output {

void append_readable(TextBuffer& out, const ctf::Value& value);

// JSON has no NaN or infinity, so those are strings. A variant is what it chose.
void write_value(JsonWriter& json, const ctf::Value& value);
void write_members(JsonWriter& json, ctf::Siblings members);
// The value alone.
void append_json(TextBuffer& out, const ctf::Value& value);

}  // namespace tracer::output
