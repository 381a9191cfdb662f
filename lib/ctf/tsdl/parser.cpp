#include "lib/ctf/tsdl/parser.h"

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/base/units.h"
#include "lib/ctf/tsdl/types.h"

namespace tracer::ctf {
namespace {

[[noreturn]] void refuse_version_two() {
  fail("it is CTF 2, which is not supported yet; have its producer write CTF 1.8");
}

// The text in the packets. Damage ends it.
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
      metadata.error = "a packet is damaged";
      metadata.error_offset = at;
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

// A `trace`, `stream`, `event`, `clock` or `env`.
struct Block : Attributes {
  std::map<std::string, TypePointer> types;
};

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

Clock clock_of(const Block& block) {
  Clock clock{block.text("name"), block.text("uuid")};
  clock.frequency = block.number("freq").value_or(clock.frequency);
  if (clock.frequency == 0) return clock;  // refused if a stream uses it
  const uint64_t cycles = block.number("offset").value_or(0);
  clock.offset_ns =
      block.number("offset_s").value_or(0) * second +
      (block.text("offset").starts_with('-') ? -clock.to_ns(-cycles) : clock.to_ns(cycles));
  return clock;
}

void read_declaration(TsdlScanner& in, TsdlTypes& types, std::optional<Block>& trace,
                      Metadata& metadata) {
  if (in.take("trace")) {
    trace = read_block(in, types);
  } else if (in.take("env")) {
    metadata.environment.values.merge(read_block(in, types).values);
  } else if (in.take("clock")) {
    metadata.clocks.push_back(clock_of(read_block(in, types)));
  } else if (in.take("stream")) {
    Block block = read_block(in, types);
    metadata.streams.push_back({block.number("id").value_or(0), block.types["packet.context"],
                                block.types["event.header"], block.types["event.context"]});
  } else if (in.take("event")) {
    Block block = read_block(in, types);
    metadata.events.push_back({block.text("name"), block.number("id").value_or(0),
                               block.number("stream_id"), block.types["context"],
                               block.types["fields"]});
  } else if (in.take("callsite")) {
    read_block(in, types);
  } else if (!types.take_definition() && !in.is(";")) {
    types.type();
  }
  in.expect(";");
}

}  // namespace

Metadata parse_metadata(std::string_view bytes) {
  constexpr char record_separator = '\x1e';
  if (bytes.size() > max_metadata_size) fail("it is over {}", format_size(max_metadata_size));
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
  std::optional<Block> trace;
  size_t declaration = 0;
  try {
    for (in.advance(); in.kind() != TsdlScanner::Kind::end;) {
      declaration = in.offset();
      read_declaration(in, types, trace, metadata);
    }
  } catch (const Error& error) {
    if (!trace) throw;
    metadata.error = error.what();
    metadata.error_offset = declaration;
  }
  if (!trace) fail("it is not CTF metadata: there is no 'trace' block");
  if (trace->number("major") == 2) refuse_version_two();
  const std::string order = trace->text("byte_order");
  if (order != "le" && order != "be" && order != "network")
    fail("the trace's byte_order is {}, and not le or be", in_quotes(order));
  metadata.is_big_endian = order != "le";
  metadata.uuid = trace->text("uuid");
  metadata.packet_header = trace->types["packet.header"];
  return metadata;
}

}  // namespace tracer::ctf
