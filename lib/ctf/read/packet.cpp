#include "lib/ctf/read/packet.h"

#include <endian.h>

#include <algorithm>
#include <vector>

#include "lib/base/memory.h"
#include "lib/ctf/model/packet_format.h"
#include "lib/ctf/read/frames.h"

namespace tracer::ctf {
namespace {

std::nullopt_t refuse(Decoder& decoder, const char* error) {
  decoder.error = error;
  return std::nullopt;
}

bool read_header(const TraceClass& trace, Decoder& decoder) {
  const Node& header = trace.packet_header();
  for (const Node& field : header.children) {
    if (!decoder.skip(field)) return false;
    // Babeltrace takes it in either byte order, whatever the metadata says.
    const auto magic = static_cast<uint32_t>(decoder.slots[slot::magic]);
    if (field.slot == slot::magic && magic != packet_magic &&
        magic != __builtin_bswap32(packet_magic)) {
      refuse(decoder, "it lacks the magic number");
      return false;
    }
    if (field.is_uuid && field.fixed_bits == 128 && field.alignment >= 8 && !trace.uuid().empty() &&
        std::string_view(decoder.packet + decoder.position / 8 - 16, 16) != trace.uuid()) {
      refuse(decoder, "it has another trace's UUID");
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<uint64_t> Packet::end_ns() const {
  const uint64_t end = roles[slot::time_end];
  if (stream->role_bits[slot::time_end] != 64 || end == 0 || end < roles[slot::time_begin])
    return std::nullopt;
  return stream->clock.to_ns(end);
}

std::optional<Packet> read_packet(const TraceClass& trace, std::string_view file, uint64_t offset,
                                  Decoder& decoder) {
  const uint64_t available = 8 * (file.size() - offset);
  decoder.packet = file.data() + offset;
  decoder.position = 0;
  decoder.end = available;
  decoder.steps_left = steps_for(0);
  decoder.slots.resize(std::max<size_t>(decoder.slots.size(), trace.header_slots()));
  std::fill_n(decoder.slots.begin(), slot::first_free, 0);
  if (!read_header(trace, decoder)) return std::nullopt;
  const auto stream = trace.streams().begin()->second.role_bits[slot::stream_class] != 0
                          ? trace.streams().find(decoder.slots[slot::stream_class])
                          : trace.streams().begin();
  if (stream == trace.streams().end()) return refuse(decoder, "the metadata lacks its stream");

  Packet packet{&stream->second, offset};
  decoder.slots.resize(std::max<size_t>(decoder.slots.size(), packet.stream->scope.slots));
  if (!decoder.skip(packet.stream->packet_context)) return std::nullopt;
  std::copy_n(decoder.slots.begin(), packet.roles.size(), packet.roles.begin());
  const uint64_t content =
      packet.role(slot::content_size).value_or(packet.role(slot::packet_size).value_or(available));
  const uint64_t size = packet.role(slot::packet_size).value_or((content + 7) & ~uint64_t{7});
  if (size == 0 || size % 8 != 0 || content > size || content < decoder.position)
    return refuse(decoder, "its sizes make no sense");
  packet.size = size / 8;
  packet.is_cut = content > available;
  decoder.end = std::min(content, available);
  decoder.steps_left = steps_for(decoder.end);
  return packet;
}

std::optional<Packet> peek_packet(const TraceClass& trace, std::string_view file, uint64_t offset,
                                  bool is_compressed) {
  constexpr size_t max_header_size = 4096;
  if (offset >= file.size()) return std::nullopt;
  Decoder decoder;
  return is_compressed
             ? read_packet(trace, read_frame(file, offset, max_header_size).bytes(), 0, decoder)
             : read_packet(trace, file, offset, decoder);
}

uint64_t find_packet(const TraceClass& trace, std::string_view file, uint64_t offset) {
  const std::vector<Node>& fields = trace.packet_header().children;
  if (fields.empty() || fields[0].slot != slot::magic) return file.size();
  const uint32_t magic = fields[0].is_big_endian ? htobe32(packet_magic) : htole32(packet_magic);
  Decoder decoder;
  for (; (offset = file.find(reinterpret_cast<const char*>(&magic), offset, sizeof magic)) !=
         std::string_view::npos;
       ++offset) {
    if (read_packet(trace, file, offset, decoder)) return offset;
  }
  return file.size();
}

std::optional<uint64_t> seek_by_index(std::string_view index, const Clock& clock,
                                      uint64_t time_ns) {
  if (index.size() < sizeof(IndexHeader)) return std::nullopt;
  const auto header = load_unaligned<IndexHeader>(index.data());
  const size_t entry_size = be32toh(header.entry_size);
  if (be32toh(header.magic) != index_magic || be32toh(header.major) != 1 ||
      entry_size < offsetof(IndexEntry, events_discarded))
    return std::nullopt;
  const auto word = [&](size_t entry, size_t member) {
    return be64toh(load_unaligned<uint64_t>(&index[sizeof header + entry * entry_size + member]));
  };
  size_t before = 0;
  for (size_t after = (index.size() - sizeof header) / entry_size; before < after;) {
    const size_t middle = before + (after - before) / 2;
    const uint64_t end = word(middle, offsetof(IndexEntry, timestamp_end));
    if (end != 0 && clock.to_ns(end) < time_ns) {
      before = middle + 1;
    } else {
      after = middle;
    }
  }
  return before == 0 ? 0 : word(before - 1, offsetof(IndexEntry, offset));
}

}  // namespace tracer::ctf
