#pragma once

#include <array>
#include <utility>

#include "consumerd/stream.h"
#include "lib/protocol/consumer.h"

namespace tracer::consumerd {

inline Stream::Options state_stream_options() { return {consumer::state_stream_class, "state"}; }

// It has no events. It counts the lost ones that have no known CPU, or whose own stream's file had
// no room for a count. Readers take its CPU for -1.
inline Stream::Options loss_stream_options() {
  return {.stream_class = consumer::state_stream_class,
          .name = "losses",
          .cpu = UINT32_MAX,
          .instance = 1};
}

// As one packet, each record at its `since`, by which they must be in order.
template <typename AnyStream>
bool write_state_records(AnyStream& stream, const std::vector<consumer::StateRecord>& records) {
  if (records.empty()) return true;
  std::string bytes;
  uint64_t previous = records.front().since;
  for (const consumer::StateRecord& record : records) {
    const bool is_same_time = std::exchange(previous, record.since) == record.since;
    std::array<char, TRACER_EXTENDED_SIZE> header{};
    bytes.append(header.data(),
                 ring::encode_header(header.data(), record.id, record.since, is_same_time));
    bytes += record.fields;
  }
  return stream.try_write({bytes, records.size(), records.front().since, records.back().since});
}

}  // namespace tracer::consumerd
