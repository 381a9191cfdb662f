#include "lib/ctf/read/metadata_file.h"

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/units.h"
#include "lib/ctf/ctf2/fragments.h"
#include "lib/ctf/tsdl/parser.h"

namespace tracer::ctf {
namespace {

// The text in the packets. Damage ends it.
std::string unpack(std::string_view bytes, bool is_swapped, Metadata& metadata) {
  constexpr size_t short_header = 37;
  constexpr size_t long_header = 44;  // of CTF 2, and ending in its own size
  enum Offset {
    content_size = 24,
    packet_size = 28,
    compression = 32,
    encryption = 33,
    major = 35,
    header_size = 40
  };
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    const std::string_view packet = bytes.substr(at);
    const auto size_at = [&](size_t offset) -> size_t {
      const uint32_t bits = packet.size() < std::max(short_header, offset + 4)
                                ? 0
                                : load_unaligned<uint32_t>(&packet[offset]);
      return (is_swapped ? __builtin_bswap32(bits) : bits) / 8;
    };
    const size_t header =
        size_at(header_size) == long_header && packet[major] == 2 ? long_header : short_header;
    const size_t content = size_at(content_size);
    if (content < header || content > size_at(packet_size) ||
        !packet.starts_with(bytes.substr(0, 4))) {
      metadata.error = "a packet is damaged";
      metadata.error_offset = at;
      break;
    }
    if (packet[compression] != 0 || packet[encryption] != 0)
      fail("it is compressed or encrypted, which is not supported");
    text += packet.substr(header, content - header);
    at += size_at(packet_size);
  }
  return text;
}

}  // namespace

Metadata parse_metadata(std::string_view bytes) {
  if (bytes.size() > max_metadata_size) fail("it is over {}", format_size(max_metadata_size));
  Metadata metadata;
  std::string unpacked;
  if (bytes.starts_with("\x57\x1d\xd1\x75") || bytes.starts_with("\x75\xd1\x1d\x57")) {
    unpacked = unpack(bytes, bytes[0] == '\x75', metadata);
    bytes = unpacked;
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  const size_t first = std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size());
  if (bytes.substr(first).starts_with('{'))
    fail("it is JSON, but CTF 2 needs the byte 0x1e before each fragment");
  (bytes.substr(first).starts_with(record_separator) ? parse_fragments : parse_tsdl)(bytes,
                                                                                     metadata);
  return metadata;
}

}  // namespace tracer::ctf
