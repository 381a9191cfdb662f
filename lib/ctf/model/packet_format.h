#pragma once

// The bytes before each packet's records, and the index files, as this tracer writes them.
// metadata_writer.h describes the same layout to readers.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tracer::ctf {

using Uuid = std::array<uint8_t, 16>;

constexpr uint32_t packet_magic = 0xc1fc1fc1;

// Of a stream file whose packets are each a zstd frame.
constexpr std::string_view compressed_suffix = ".zst";
// What a reader has worked out about the traces below a folder. It goes when they do.
constexpr const char* store_file = ".tracer-index";

struct [[gnu::packed]] PacketHeader {
  uint32_t magic;
  Uuid uuid;
  uint32_t stream_id;
  uint64_t stream_instance_id;
  uint64_t timestamp_begin;
  uint64_t timestamp_end;
  uint64_t content_size;  // in bits, this header included
  uint64_t packet_size;
  uint64_t packet_seq_num;
  uint64_t events_discarded;
  uint32_t cpu_id;
};

// LTTng's index format 1.1, in which every number is big-endian.
constexpr uint32_t index_magic = 0xc1f1dcc1;

struct IndexHeader {
  uint32_t magic;
  uint32_t major;
  uint32_t minor;
  uint32_t entry_size;
};

struct IndexEntry {
  uint64_t offset;  // in bytes
  uint64_t packet_size;
  uint64_t content_size;
  uint64_t timestamp_begin;
  uint64_t timestamp_end;
  uint64_t events_discarded;
  uint64_t stream_id;
  uint64_t stream_instance_id;
  uint64_t packet_seq_num;
};

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// What an index file gains for a packet at that offset in its stream file.
std::string index_entry(const PacketHeader& packet, uint64_t offset, bool is_first);

}  // namespace tracer::ctf
