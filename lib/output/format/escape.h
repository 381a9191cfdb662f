#pragma once

// Whatever bytes a text holds, these give valid UTF-8.

#include "lib/output/format/text_buffer.h"

namespace tracer::output {

// Escapes control characters and bytes that are not UTF-8, and nothing else.
void append_printable(TextBuffer& out, std::string_view text);
std::string printable_utf8(std::string_view text);
// The same in quotes, as C writes a string.
void append_quoted(TextBuffer& out, std::string_view text);
// Only replaces each byte that is not UTF-8 with U+FFFD.
void append_utf8(TextBuffer& out, std::string_view text);
// A byte that is not UTF-8 becomes U+FFFD.
void append_json_string(TextBuffer& out, std::string_view text);

}  // namespace tracer::output
