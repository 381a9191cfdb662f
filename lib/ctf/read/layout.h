#pragma once

// A type as it lies at one place in a trace: with its byte order settled, its lengths and tags
// found, and a plan for stepping over it.

#include <array>
#include <vector>

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// A decoder keeps some integers in numbered slots. These have the fields of packets and event
// headers that have a Role, in its order; the rest have lengths and tags.
namespace slot {
enum : uint32_t {
  magic,
  stream_class,
  stream_instance,
  time_begin,
  time_end,
  packet_size,
  content_size,
  discarded,
  sequence_number,
  cpu,
  event_id,
  first_free,
  none = UINT32_MAX
};
}  // namespace slot

struct Node {
  static constexpr uint64_t varies = UINT64_MAX;

  // Aligns, steps over `bits`, and then over child `child`, if there is such a one.
  struct Stride {
    uint32_t alignment;
    uint32_t child;
    uint64_t bits;
  };
  struct Choice {
    const LabelRange* tags;
    uint32_t child;
  };

  Kind kind = Kind::structure;
  uint8_t size = 0;
  bool is_signed = false;
  bool is_big_endian = false;
  bool is_text = false;  // a string, or bytes of text
  bool sets_clock = false;
  bool is_uuid = false;
  bool is_unusual = false;     // an integer whose bits are not its value, or a text not in UTF-8
  bool has_plain_name = true;  // which needs no escape anywhere
  uint32_t alignment = 1;
  uint32_t slot = slot::none;    // where an integer is kept
  uint32_t source = slot::none;  // where a length or a tag is
  uint32_t steps = 1;            // that decoding it is charged, without its children
  uint32_t flat_steps = 0;       // of a structure that is flat, its members' together
  uint32_t flat_offset = 0;      // of such a member, in bytes
  uint64_t length = 0;
  uint64_t fixed_bits = varies;  // if stepping over it needs no look at it
  std::vector<Stride> strides;
  std::vector<Node> children;
  std::vector<Choice> choices;
  const Type* type = nullptr;
  const Type* tag = nullptr;
  std::string_view name;

  [[nodiscard]] bool is_list() const {
    return !is_text && (kind == Kind::array || kind == Kind::sequence);
  }
  [[nodiscard]] bool is_optional() const { return type->form == Form::optional; }
  // Of an optional field, what it holds when it is there.
  [[nodiscard]] const Node& present() const {
    return is_optional() ? children[0].present() : *this;
  }
  [[nodiscard]] const Node* child(std::string_view wanted) const;
};

// The parts that are compiled so far, as later ones need them.
struct Scope {
  std::array<const Node*, 6> parts{};
  std::map<std::string, const Node*> located;  // for CTF 2, by part and path
  uint32_t slots = slot::first_free;
  uint32_t header_slots = 0;       // those of the parts before the contexts
  bool refers_to_headers = false;  // in a later part
  uint32_t max_alignment = 1;      // in an event
  std::string clock;               // that a timestamp names
  std::string ambiguity;
};

class LayoutCompiler {
 public:
  // `budget` counts down the nodes that all layouts of a trace may still have.
  LayoutCompiler(const Metadata& metadata, const Scope& earlier, size_t& budget)
      : metadata_(metadata), budget_(budget) {
    spend(earlier.located.size() / 4);
    scope = earlier;
  }

  // `root` must stay where it is. Without a type it becomes an empty structure.
  void compile(Part part, const Type* type, Node& root);

  Scope scope;

 private:
  void fill(Node& node, const Type& type, std::string_view name);
  [[nodiscard]] Role role_of(const Node& node) const;
  void fill_integer(Node& node);
  void fill_variant(Node& node);
  void choose_by_labels(Node& variant);
  void fill_list(Node& node);
  const Node& source_of(const Type& dependent);
  [[nodiscard]] const Node& find(const std::string& path) const;
  [[nodiscard]] const Node& find(const Location& location) const;
  void spend(size_t nodes);

  const Metadata& metadata_;
  size_t& budget_;
  Part part_ = Part::packet_header;
  std::vector<const Node*> enclosing_;   // structures, with the members that are compiled so far
  std::vector<std::string_view> names_;  // of the member of each that is being compiled
};

}  // namespace tracer::ctf
