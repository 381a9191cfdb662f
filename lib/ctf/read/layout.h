#pragma once

// A type as it lies at one place in a trace: with its byte order settled, its lengths and tags
// found, and a plan for stepping over it.

#include <array>
#include <vector>

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// A decoder keeps some integers in numbered slots. These have the fields of packets and event
// headers whose names mean something; the rest have lengths and tags.
namespace slot {
enum : uint32_t {
  magic,
  stream_class,
  stream_instance,
  time_begin,
  time_end,
  content_size,
  packet_size,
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
  [[nodiscard]] const Node* child(std::string_view wanted) const;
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
using Parts = std::array<const Node*, 6>;

class LayoutCompiler {
 public:
  // `earlier` has the parts that paths may lead into. `budget` counts down the nodes that all
  // layouts of a trace may still have.
  LayoutCompiler(const Metadata& metadata, const Parts& earlier, uint32_t slots, size_t& budget)
      : metadata_(metadata), parts_(earlier), slots_(slots), budget_(budget) {}

  // `root` must stay where it is. Without a type it becomes an empty structure.
  void compile(Part part, const Type* type, Node& root);

  [[nodiscard]] const Parts& parts() const { return parts_; }
  [[nodiscard]] uint32_t slots() const { return slots_; }
  [[nodiscard]] const std::string& clock() const { return clock_; }  // that the event header names

 private:
  void fill(Node& node, const Type& type, std::string_view name);
  void fill_integer(Node& node);
  void fill_variant(Node& node);
  void fill_list(Node& node);
  [[nodiscard]] const Node& find(const std::string& path) const;
  void spend(size_t nodes);

  const Metadata& metadata_;
  Parts parts_;
  uint32_t slots_;
  size_t& budget_;
  Part part_ = Part::packet_header;
  std::vector<const Node*> enclosing_;  // structures, with the members that are compiled so far
  std::string clock_;
};

}  // namespace tracer::ctf
