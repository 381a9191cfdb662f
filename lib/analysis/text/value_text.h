#pragma once

// A trace's values, for people and as JSON. Whatever the trace holds, the result is valid UTF-8
// without control characters.

#include "lib/analysis/text/text_buffer.h"
#include "lib/ctf/read/value.h"

namespace tracer::analysis {

// Escapes control characters and bytes that are not UTF-8, and nothing else.
void append_printable(TextBuffer& out, std::string_view text);
std::string printable_utf8(std::string_view text);
// Only replaces each byte that is not UTF-8 with U+FFFD.
void append_utf8(TextBuffer& out, std::string_view text);
void append_readable(TextBuffer& out, const ctf::Value& value);

// A byte that is not UTF-8 becomes U+FFFD.
void append_json_string(TextBuffer& out, std::string_view text);
std::string json_string(std::string_view text);
// JSON has no NaN or infinity, so those are strings. A variant is what it chose.
void append_json(TextBuffer& out, const ctf::Value& value);
// Without braces.
void append_json_members(TextBuffer& out, ctf::Siblings members);

}  // namespace tracer::analysis
