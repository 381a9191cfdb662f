#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "lib/ring/layout.h"

namespace tracer::ring {

struct RecordHeader {
  uint32_t id = 0;
  uint64_t time = 0;
  size_t size = 0;  // 0 if `bytes` ends within the header
};

// A compact header has only the low bits of its time, and takes the rest from the record before.
constexpr uint64_t compact_time(uint32_t word, uint64_t previous_time) {
  return previous_time + (((word >> TRACER_ID_BITS) - previous_time) & (compact_time_range - 1));
}

// The inverse of encode_header.
inline RecordHeader decode_header(std::string_view bytes, uint64_t previous_time) {
  if (bytes.size() < TRACER_COMPACT_SIZE) return {0, previous_time, 0};
  const auto word = load_unaligned<uint32_t>(bytes.data());
  if ((word & TRACER_EXTENDED) != TRACER_EXTENDED)
    return {word & TRACER_EXTENDED, compact_time(word, previous_time), TRACER_COMPACT_SIZE};
  if (bytes.size() < TRACER_EXTENDED_SIZE) return {0, previous_time, 0};
  return {word >> TRACER_ID_BITS, load_unaligned<uint64_t>(bytes.data() + TRACER_COMPACT_SIZE),
          TRACER_EXTENDED_SIZE};
}

// How to find the end of an event's contexts and fields: runs of fixed size, between which lie the
// parts whose size varies.
struct RecordShape {
  struct Step {
    uint32_t fixed = 0;         // bytes before the variable part
    uint32_t element_size = 0;  // 0: a string; else a sequence, whose 32-bit count ends `fixed`
  };
  uint32_t id = 0;
  std::vector<Step> steps;
  uint32_t trailing = 0;

  // The size of what it describes at the start of `bytes`, or SIZE_MAX if that runs past the end.
  [[nodiscard]] size_t measure(std::string_view bytes) const;
};

// What a scan found: whole, plausible records in `size` bytes, and why it ended there.
struct Scan {
  enum class End { exhausted, cut, padding, damage };
  End end = End::exhausted;
  size_t size = 0;
  uint64_t events = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;
};

// The shapes of one channel's events, by id.
class ShapeTable {
 public:
  static constexpr size_t cut = SIZE_MAX;
  static constexpr size_t unknown = SIZE_MAX - 1;

  void add(RecordShape shape);

  // The size of the contexts and fields at the start of `bytes`, or `cut` or `unknown`.
  [[nodiscard]] size_t measure(uint32_t id, std::string_view bytes) const;

  // Of checked records, with its header.
  [[nodiscard]] size_t size_of_first(std::string_view records) const;

  // `previous_time` is that of the record before `bytes`; none may be later than `latest_time`.
  [[nodiscard]] Scan scan(std::string_view bytes, uint64_t previous_time,
                          uint64_t latest_time) const;

 private:
  static constexpr uint32_t absent = UINT32_MAX;
  static constexpr uint32_t variable = 1U << 31U;
  std::vector<uint32_t> entries_;  // absent, a fixed size, or `variable` with an index
  std::vector<RecordShape> variable_shapes_;
};

// Lets one thread add shapes while others read. A shape is added before any writer learns its id,
// so a table that is taken after records were copied knows them all.
class SharedShapes {
 public:
  // `refresh` runs before each table is taken, and may add shapes.
  explicit SharedShapes(std::function<void()> refresh) : refresh_(std::move(refresh)) {}
  SharedShapes() = default;

  void add(const std::vector<RecordShape>& shapes);
  [[nodiscard]] std::shared_ptr<const ShapeTable> table() const;

 private:
  std::function<void()> refresh_;
  mutable std::mutex mutex_;
  std::shared_ptr<const ShapeTable> table_ = std::make_shared<ShapeTable>();
};

}  // namespace tracer::ring
