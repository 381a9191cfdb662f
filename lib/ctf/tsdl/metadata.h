#pragma once

// What a trace's metadata declares, as it is written there.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tracer::ctf {

constexpr size_t largest_metadata = size_t{64} << 20U;
constexpr size_t most_types = 1U << 21U;  // with their members and labels
constexpr uint32_t deepest_type = 64;
constexpr uint64_t most_fields_in_type = 1U << 16U;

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
  uint32_t longest_label = 0;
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

// A `trace`, `stream`, `event`, `clock` or `env`. Numbers are in decimal.
struct Block {
  std::map<std::string, std::string, std::less<>> values;
  std::map<std::string, TypePointer, std::less<>> types;

  [[nodiscard]] std::string text(std::string_view key) const;
  // A negative one wraps. Throws if it is no number.
  [[nodiscard]] std::optional<uint64_t> number(std::string_view key) const;
  [[nodiscard]] const Type* type(std::string_view key) const;
};

struct Metadata {
  std::optional<Block> trace;
  Block environment;
  std::vector<Block> clocks;
  std::vector<Block> streams;
  std::vector<Block> events;
  std::set<std::string, std::less<>> referred_to;  // the last names of all paths, by plain_name

  // Why it ends early, if it does. All before the declaration at `flaw_offset` is here.
  std::string flaw;
  size_t flaw_offset = 0;
};

// One underscore before a name only keeps it from being a keyword.
inline std::string_view plain_name(std::string_view name) {
  return name.substr(name.starts_with('_') ? 1 : 0);
}

// Takes a metadata file's bytes, plain or in packets. Throws if they are not CTF 1.8 at all.
Metadata parse_metadata(std::string_view bytes);

}  // namespace tracer::ctf
