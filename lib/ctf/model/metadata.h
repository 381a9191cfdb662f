#pragma once

// What a trace's metadata declares, whichever syntax it was written in.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tracer::ctf {

constexpr size_t max_metadata_size = size_t{64} << 20U;
constexpr size_t max_types = 1U << 21U;  // with their members and labels
constexpr uint32_t max_type_depth = 64;
constexpr uint64_t max_fields_in_type = 1U << 16U;

enum class Kind : uint8_t { integer, real, string, structure, variant, array, sequence };

struct Type;
using TypePointer = std::shared_ptr<const Type>;

struct Member {
  std::string name;
  TypePointer type;
};

// If the integer is signed, so are the bounds.
struct LabelRange {
  std::string name;
  uint64_t low = 0;
  uint64_t high = 0;
};

struct Type {
  Kind kind = Kind::integer;
  uint32_t alignment = 1;  // in bits, like `size`
  uint8_t size = 0;
  uint8_t exponent_bits = 0;
  uint8_t base = 10;
  bool is_signed = false;
  bool is_text = false;
  std::optional<bool> is_big_endian = {};  // else as the trace
  std::string clock = {};
  std::vector<LabelRange> labels = {};
  std::vector<Member> members = {};  // of an array or a sequence, the element
  uint64_t length = 0;
  std::string path = {};  // to a sequence's length or a variant's tag
  uint32_t depth = 1;
  uint32_t max_label_length = 0;
  uint64_t fields = 1;  // in the whole tree

  [[nodiscard]] bool covers(const LabelRange& label, uint64_t value) const {
    const uint64_t flip = is_signed ? uint64_t{1} << 63U : 0;
    return (label.low ^ flip) <= (value ^ flip) && (value ^ flip) <= (label.high ^ flip);
  }
  // Of the first that covers it; null if none does.
  [[nodiscard]] const std::string* label_of(uint64_t value) const {
    for (const LabelRange& label : labels) {
      if (covers(label, value)) return &label.name;
    }
    return nullptr;
  }
};

// One underscore before a name only keeps it from being a keyword.
inline std::string_view plain_name(std::string_view name) {
  return name.substr(name.starts_with('_') ? 1 : 0);
}

struct Clock {
  [[nodiscard]] uint64_t to_ns(uint64_t cycles) const {
    __extension__ using Wide = unsigned __int128;
    constexpr uint64_t giga = 1'000'000'000;
    return frequency == giga ? cycles : static_cast<uint64_t>(Wide{cycles} * giga / frequency);
  }

  std::string name = {};
  std::string uuid = {};  // in our traces and LTTng's, the boot id
  uint64_t frequency = 1'000'000'000;
  uint64_t offset_ns = 0;  // from the epoch; a negative one wraps
};

// Here and below, a type is null if the trace has no such part.
struct StreamType {
  uint64_t id = 0;
  TypePointer packet_context = {};
  TypePointer event_header = {};
  TypePointer event_context = {};
};

inline bool has_member(const TypePointer& structure, std::string_view name) {
  return structure && std::ranges::any_of(structure->members, [&](const Member& member) {
           return plain_name(member.name) == name;
         });
}

struct EventType {
  [[nodiscard]] bool has_field(std::string_view wanted) const { return has_member(fields, wanted); }

  std::string name;
  uint64_t id = 0;
  std::optional<uint64_t> stream_id = {};  // else of the first stream
  TypePointer context = {};
  TypePointer fields = {};
};

// Keys and their values, as text. Numbers are in decimal.
struct Attributes {
  // Empty if there is none.
  [[nodiscard]] std::string text(std::string_view key) const;
  // A negative one wraps. Throws if it is no number.
  [[nodiscard]] std::optional<uint64_t> number(std::string_view key) const;

  std::map<std::string, std::string, std::less<>> values;
};

struct Metadata {
  bool is_big_endian = false;
  std::string uuid;
  TypePointer packet_header;
  Attributes environment;
  std::vector<Clock> clocks;
  std::vector<StreamType> streams;
  std::vector<EventType> events;
  std::set<std::string, std::less<>> referred_to;  // the last names of all paths, by plain_name

  // Why it ends early, if it does. All before the declaration at `error_offset` is here.
  std::string error;
  size_t error_offset = 0;
};

}  // namespace tracer::ctf
