#include "lib/ctf/tsdl/metadata.h"

#include <charconv>

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/ctf/tsdl/tsdl_types.h"

namespace tracer::ctf {
namespace {

[[noreturn]] void refuse_version_two() {
  fail("it is CTF 2, which is not supported yet; have its producer write CTF 1.8");
}

// The text in the packets. A flaw ends it.
std::string unpack(std::string_view bytes, bool is_swapped, Metadata& metadata) {
  constexpr size_t header_size = 37;
  enum Offset {
    content_size = 24,
    packet_size = 28,
    compression = 32,
    encryption = 33,
    major = 35
  };
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    const std::string_view packet = bytes.substr(at);
    const auto size_at = [&](size_t offset) -> size_t {
      const uint32_t bits =
          packet.size() < header_size ? 0 : load_unaligned<uint32_t>(&packet[offset]);
      return (is_swapped ? __builtin_bswap32(bits) : bits) / 8;
    };
    const size_t content = size_at(content_size);
    if (content < header_size || content > size_at(packet_size) ||
        !packet.starts_with(bytes.substr(0, 4))) {
      metadata.flaw = "a packet is damaged";
      metadata.flaw_offset = at;
      break;
    }
    if (packet[major] == 2) refuse_version_two();
    if (packet[compression] != 0 || packet[encryption] != 0)
      fail("it is compressed or encrypted, which is not supported");
    text += packet.substr(header_size, content - header_size);
    at += size_at(packet_size);
  }
  return text;
}

Block read_block(TsdlScanner& in, TsdlTypes& types) {
  Block block;
  types.enter_scope();
  for (in.expect("{"); !in.take("}"); in.expect(";")) {
    types.charge(1);
    if (types.take_definition()) continue;
    if (in.is("struct") || in.is("variant") || in.is("enum")) {
      types.type();
      continue;
    }
    const std::string key = in.path();
    if (in.take(":=")) {
      block.types[key] = types.type();
    } else {
      in.expect("=");
      block.values[key] = in.value();
    }
  }
  types.leave_scope();
  types.charge(1);
  return block;
}

void read_declaration(TsdlScanner& in, TsdlTypes& types, Metadata& metadata) {
  if (in.take("trace")) {
    metadata.trace = read_block(in, types);
  } else if (in.take("env")) {
    metadata.environment.values.merge(read_block(in, types).values);
  } else if (in.take("clock")) {
    metadata.clocks.push_back(read_block(in, types));
  } else if (in.take("stream")) {
    metadata.streams.push_back(read_block(in, types));
  } else if (in.take("event")) {
    metadata.events.push_back(read_block(in, types));
  } else if (in.take("callsite")) {
    read_block(in, types);
  } else if (!types.take_definition() && !in.is(";")) {
    types.type();
  }
  in.expect(";");
}

}  // namespace

std::string Block::text(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

std::optional<uint64_t> Block::number(std::string_view key) const {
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

const Type* Block::type(std::string_view key) const {
  const auto found = types.find(key);
  return found == types.end() ? nullptr : found->second.get();
}

Metadata parse_metadata(std::string_view bytes) {
  constexpr char record_separator = '\x1e';
  if (bytes.size() > largest_metadata) fail("it is over {}", format_size(largest_metadata));
  Metadata metadata;
  std::string unpacked;
  if (bytes.starts_with("\x57\x1d\xd1\x75") || bytes.starts_with("\x75\xd1\x1d\x57")) {
    unpacked = unpack(bytes, bytes[0] == '\x75', metadata);
    bytes = unpacked;
  }
  if (bytes.starts_with(record_separator)) refuse_version_two();
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);

  TsdlScanner in(bytes);
  TsdlTypes types(in, metadata);
  size_t declaration = 0;
  try {
    for (in.advance(); in.kind() != TsdlScanner::Kind::end;) {
      declaration = in.offset();
      read_declaration(in, types, metadata);
    }
  } catch (const Error& error) {
    if (!metadata.trace) throw;
    metadata.flaw = error.what();
    metadata.flaw_offset = declaration;
  }
  if (!metadata.trace) fail("it is not CTF metadata: there is no 'trace' block");
  if (metadata.trace->number("major") == 2) refuse_version_two();
  return metadata;
}

}  // namespace tracer::ctf
