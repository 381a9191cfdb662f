#include "lib/ctf/tsdl/parser.h"

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/ctf/tsdl/types.h"

namespace tracer::ctf {
namespace {

// A `trace`, `stream`, `event`, `clock` or `env`.
struct Block : Attributes {
  std::map<std::string, TypePointer> types;
};

void assign(Attributes& to, const std::string& key, const std::string& value, Metadata& metadata) {
  if (const auto [known, is_new] = to.values.try_emplace(key, value); known->second != value) {
    metadata.warn(fmt::format("{} is both {} and {}; the second is used", in_quotes(key),
                              in_quotes(std::exchange(known->second, value)), in_quotes(value)));
  }
}

Block read_block(TsdlScanner& in, TsdlTypes& types, Metadata& metadata) {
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
      if (!block.types.insert_or_assign(key, types.type()).second)
        metadata.warn(fmt::format("{} is declared twice; the second is used", in_quotes(key)));
    } else {
      in.expect("=");
      assign(block, key, in.value(), metadata);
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
    if (trace) metadata.warn("there are two 'trace' blocks; the second is used");
    trace = read_block(in, types, metadata);
  } else if (in.take("env")) {
    for (const auto& [key, value] : read_block(in, types, metadata).values)
      assign(metadata.environment, key, value, metadata);
  } else if (in.take("clock")) {
    metadata.clocks.push_back(clock_of(read_block(in, types, metadata)));
  } else if (in.take("stream")) {
    Block block = read_block(in, types, metadata);
    metadata.streams.push_back({block.number("id").value_or(0), block.types["packet.context"],
                                block.types["event.header"], block.types["event.context"]});
  } else if (in.take("event")) {
    Block block = read_block(in, types, metadata);
    metadata.events.push_back({block.text("name"), block.number("id").value_or(0),
                               block.number("stream_id"), block.types["context"],
                               block.types["fields"]});
  } else if (in.take("callsite")) {
    read_block(in, types, metadata);
  } else if (!types.take_definition() && !in.is(";")) {
    types.type();
  }
  in.expect(";");
}

}  // namespace

void parse_tsdl(std::string_view text, Metadata& metadata) {
  TsdlScanner in(text);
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
  const std::string order = trace->text("byte_order");
  if (order != "le" && order != "be" && order != "network")
    fail("the trace's byte_order is {}, and not le or be", in_quotes(order));
  metadata.is_big_endian = order != "le";
  metadata.uuid = trace->text("uuid");
  metadata.packet_header = trace->types["packet.header"];
}

}  // namespace tracer::ctf
