#pragma once

// What a trace's metadata declares, whichever syntax it was written in.

#include <algorithm>
#include <cstdint>
#include <functional>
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
constexpr size_t max_name_length = 4096;

enum class Kind : uint8_t { integer, real, string, structure, variant, array, sequence };

// What sets a type apart from others of its kind.
enum class Form : uint8_t {
  plain,
  boolean,
  bit_map,          // its labels are flags, and their ranges are of bits
  variable_length,  // seven bits a byte
  optional          // a variant that may choose nothing
};

// What a field of a packet or an event header means. CTF 1.8 says it by the field's name.
enum class Role : uint8_t {
  magic,
  stream_class,
  stream_instance,
  timestamp,
  time_end,
  packet_size,
  content_size,
  discarded,
  sequence_number,
  cpu,
  event_id,
  uuid,
  none
};

// In the order in which they lie in a packet.
enum class Part {
  packet_header,
  packet_context,
  event_header,
  stream_context,
  event_context,
  fields
};

struct Type;
using TypePointer = std::shared_ptr<const Type>;

// If the integer is signed, so are the bounds.
struct LabelRange {
  std::string name;
  uint64_t low = 0;
  uint64_t high = 0;
};

struct Member {
  std::string name;
  TypePointer type;
  std::string identifier = {};          // CTF 1.8: the name as it was written
  std::vector<LabelRange> ranges = {};  // CTF 2: the tags that choose this option
};

// How CTF 2 names a length or a tag.
struct Location {
  std::optional<Part> origin;  // else the structure around the field that needs it
  std::vector<std::optional<std::string>> path;  // nothing is a step up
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
  bool has_reversed_bits = false;
  uint8_t code_unit = 1;  // of a text, in bytes
  Form form = Form::plain;
  Role role = Role::none;
  std::string clock = {};
  std::vector<LabelRange> labels = {};
  std::vector<Member> members = {};  // of an array or a sequence, the element
  uint64_t length = 0;
  // To a sequence's length or a variant's tag. Each version has its own.
  std::string path = {};
  Location location = {};

  // TypeMaker works these out.
  uint32_t depth = 1;
  uint32_t max_label_length = 0;
  uint64_t fields = 1;  // in the whole tree
  bool has_variant = false;
  std::vector<uint32_t> label_order = {};  // by value, unless some overlap

  // Integers of this type compare as these do.
  [[nodiscard]] uint64_t rank(uint64_t value) const {
    return value ^ (is_signed ? uint64_t{1} << 63U : 0);
  }
  [[nodiscard]] bool covers(const LabelRange& label, uint64_t value) const {
    return rank(label.low) <= rank(value) && rank(value) <= rank(label.high);
  }
  // The first label that covers it, or all of a bit map's flags that are set. Empty if none does.
  [[nodiscard]] std::string label_of(uint64_t value) const;
};

// In CTF 1.8, one underscore before a name only keeps it from being a keyword.
inline std::string_view plain_name(std::string_view name) {
  return name.substr(name.starts_with('_') ? 1 : 0);
}

struct Clock {
  __extension__ using Wide = unsigned __int128;
  static constexpr uint64_t giga = 1'000'000'000;

  // The first that has this time.
  [[nodiscard]] uint64_t to_cycles(uint64_t ns) const {
    return frequency == giga ? ns : static_cast<uint64_t>((Wide{ns} * frequency + giga - 1) / giga);
  }
  [[nodiscard]] uint64_t to_ns(uint64_t cycles) const {
    return frequency == giga ? cycles : static_cast<uint64_t>(Wide{cycles} * giga / frequency);
  }

  std::string name = {};
  std::string uuid = {};  // in our traces and LTTng's, the boot id
  uint64_t frequency = giga;
  uint64_t offset_ns = 0;  // from the epoch; a negative one wraps
};

// Here and below, a type is null if the trace has no such part.
struct StreamType {
  uint64_t id = 0;
  TypePointer packet_context = {};
  TypePointer event_header = {};
  TypePointer event_context = {};
  std::string clock = {};  // else the one that its timestamps name
};

inline bool has_member(const TypePointer& structure, std::string_view name) {
  return structure && std::ranges::count(structure->members, name, &Member::name) != 0;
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
  // Of what is ambiguous or left out.
  void warn(std::string text) {
    constexpr size_t max_warnings = 20;
    if (warnings.size() < max_warnings) warnings.push_back(std::move(text));
  }

  int version = 1;
  bool is_big_endian = false;
  std::string uuid;
  TypePointer packet_header;
  Attributes environment;
  std::vector<Clock> clocks;
  std::vector<StreamType> streams;
  std::vector<EventType> events;
  std::set<std::string, std::less<>> referred_to;  // the last names of all paths

  // Why it ends early, if it does. All before the declaration at `error_offset` is here.
  std::string error;
  size_t error_offset = 0;
  std::vector<std::string> warnings;
};

// Completes the types that a parser reads, and holds them to the limits.
class TypeMaker {
 public:
  // `refuse` throws.
  TypeMaker(Metadata& metadata, std::function<void(const std::string&)> refuse)
      : metadata_(metadata), refuse_(std::move(refuse)) {}

  TypePointer make(Type type);
  // Counts things that take memory.
  void charge(size_t count);
  uint32_t checked_alignment(uint64_t bits);

 private:
  Metadata& metadata_;
  std::function<void(const std::string&)> refuse_;
  size_t charged_ = 0;
};

}  // namespace tracer::ctf
