#pragma once

#include <array>
#include <utility>

#include "consumerd/stream.h"
#include "lib/protocol/consumer.h"

namespace tracer::consumerd {

inline Stream::Options state_stream_options() { return {consumer::state_stream_class, "state"}; }

// As one packet, each record at its `since`, by which they must be in order.
template <typename AnyStream>
void write_state_records(AnyStream& stream, const std::vector<consumer::StateRecord>& records) {
  if (records.empty()) return;
  std::string bytes;
  uint64_t previous = records.front().since;
  for (const consumer::StateRecord& record : records) {
    const bool is_same_time = std::exchange(previous, record.since) == record.since;
    std::array<char, TRACER_EXTENDED_SIZE> header{};
    bytes.append(header.data(),
                 ring::encode_header(header.data(), record.id, record.since, is_same_time));
    bytes += record.fields;
  }
  stream.write({bytes, records.size(), records.front().since, records.back().since});
}

}  // namespace tracer::consumerd
