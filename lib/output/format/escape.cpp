#include "lib/output/format/escape.h"

#include <cstdint>

namespace tracer::output {
namespace {

enum class Style { bare, quoted, json };

// Of the character that begins `text` with a byte over 127; 0 if that is not UTF-8.
size_t character_size(std::string_view text) {
  const auto byte = [&](size_t at) -> uint8_t { return at < text.size() ? text[at] : 0; };
  const uint8_t first = byte(0);
  const size_t size = first < 0xc2 || first > 0xf4 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  const uint8_t lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const uint8_t highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (size_t at = 2; at < size; ++at) {
    if ((byte(at) & 0xc0U) != 0x80U) return 0;
  }
  return size;
}

void append_escape(TextBuffer& out, uint8_t code, Style style) {
  constexpr std::string_view letters = "\"\\nrt";
  constexpr std::string_view meanings = "\"\\\n\r\t";
  constexpr std::string_view digits = "0123456789abcdef";
  if (const size_t found = meanings.find(static_cast<char>(code));
      found != std::string_view::npos) {
    out << '\\' << letters[found];
  } else {
    out << (style == Style::json ? "\\u00" : "\\x") << digits[code / 16] << digits[code % 16];
  }
}

template <Style Chosen>
void append_text(TextBuffer& out, std::string_view text) {
  size_t plain_from = 0;
  for (size_t at = 0; at < text.size();) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte >= ' ' && byte < 0x7f && (Chosen == Style::bare || (byte != '"' && byte != '\\'))) {
      ++at;
      continue;
    }
    const size_t size = byte > 0x7f ? character_size(text.substr(at)) : 0;
    // U+0080 to U+009F can drive a terminal too.
    const bool is_control = size == 2 && byte == 0xc2 && static_cast<uint8_t>(text[at + 1]) < 0xa0;
    if (size != 0 && !is_control) {
      at += size;
      continue;
    }
    out << text.substr(plain_from, at - plain_from);
    if (Chosen == Style::json && byte > 0x7f && !is_control) {
      out << "\\ufffd";
    } else {
      append_escape(out, Chosen == Style::json && is_control ? text[++at] : byte, Chosen);
    }
    plain_from = ++at;
  }
  out << text.substr(plain_from);
}

}  // namespace

void append_printable(TextBuffer& out, std::string_view text) {
  append_text<Style::bare>(out, text);
}

std::string printable_utf8(std::string_view text) {
  TextBuffer out;
  append_printable(out, text);
  return out.take();
}

void append_utf8(TextBuffer& out, std::string_view text) {
  while (!text.empty()) {
    const size_t size = static_cast<uint8_t>(text[0]) < 0x80 ? 1 : character_size(text);
    out << (size == 0 ? "\ufffd" : text.substr(0, size));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
}

void append_quoted(TextBuffer& out, std::string_view text) {
  append_text<Style::quoted>(out << '"', text);
  out << '"';
}

void append_json_string(TextBuffer& out, std::string_view text) {
  append_text<Style::json>(out << '"', text);
  out << '"';
}

}  // namespace tracer::output
