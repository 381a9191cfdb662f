#pragma once

// The bytes before each packet's records, and the index files, as this tracer writes them.
// metadata_writer.cpp describes the same layout to readers.

#include <array>
#include <cstdint>

namespace tracer::ctf {

using Uuid = std::array<uint8_t, 16>;

constexpr uint32_t packet_magic = 0xc1fc1fc1;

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

}  // namespace tracer::ctf
