#include "lib/ctf/read/layout.h"

#include <algorithm>
#include <map>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::ctf {
namespace {

constexpr uint64_t max_fixed_bits = uint64_t{1} << 40U;

struct Role {
  Part part;
  std::string_view name;
  uint32_t slot;
};

constexpr std::array<Role, 11> roles{{
    {Part::packet_header, "magic", slot::magic},
    {Part::packet_header, "stream_id", slot::stream_class},
    {Part::packet_header, "stream_instance_id", slot::stream_instance},
    {Part::packet_context, "timestamp_begin", slot::time_begin},
    {Part::packet_context, "timestamp_end", slot::time_end},
    {Part::packet_context, "content_size", slot::content_size},
    {Part::packet_context, "packet_size", slot::packet_size},
    {Part::packet_context, "events_discarded", slot::discarded},
    {Part::packet_context, "packet_seq_num", slot::sequence_number},
    {Part::packet_context, "cpu_id", slot::cpu},
    {Part::event_header, "id", slot::event_id},
}};

constexpr std::array<std::string_view, 6> part_paths{
    "trace.packet.header.",  "stream.packet.context.", "stream.event.header.",
    "stream.event.context.", "event.context.",         "event.fields."};

uint64_t aligned(uint64_t bits, uint64_t alignment) { return (bits + alignment - 1) & -alignment; }

// Joins members of fixed size wherever the padding between them is known.
void plan_strides(Node& structure) {
  std::vector<Node::Stride>& strides = structure.strides;
  bool is_open = true;
  strides.push_back({structure.alignment, UINT32_MAX, 0});
  for (uint32_t index = 0; index < structure.children.size(); ++index) {
    const Node& child = structure.children[index];
    if (!is_open || child.alignment > strides.back().alignment)
      strides.push_back({child.alignment, UINT32_MAX, 0});
    is_open = child.fixed_bits != Node::varies;
    if (is_open) {
      strides.back().bits = aligned(strides.back().bits, child.alignment) + child.fixed_bits;
    } else {
      strides.back().child = index;
    }
  }
  if (is_open && strides.size() == 1 && strides[0].bits < max_fixed_bits)
    structure.fixed_bits = strides[0].bits;
}

// Most events have only little-endian integers and texts of fixed size, each at a known byte.
void plan_flat(Node& structure) {
  if (structure.fixed_bits > UINT32_MAX || structure.alignment < 8) return;
  uint64_t bits = 0;
  uint64_t steps = 0;
  for (Node& child : structure.children) {
    bits = aligned(bits, child.alignment);
    const bool is_plain = child.is_text || (child.kind == Kind::integer && !child.is_big_endian);
    if (!is_plain || bits % 8 != 0) return;
    child.flat_offset = bits / 8;
    bits += child.fixed_bits;
    steps += child.steps;
  }
  structure.flat_steps = std::min<uint64_t>(steps, UINT32_MAX);
}

const Node* descend(const Node* node, std::string_view path) {
  for (const std::string& name : split(path, '.')) {
    // A path through an array means the element that is being read.
    while (node != nullptr && node->is_list() && !node->children.empty())
      node = node->children.data();
    if (node == nullptr) return nullptr;
    const Node* child = node->child(plain_name(name));
    node = child != nullptr ? child : node->child(name);
  }
  return node;
}

}  // namespace

const Node* Node::child(std::string_view wanted) const {
  const auto found = std::ranges::find(children.rbegin(), children.rend(), wanted, &Node::name);
  return found == children.rend() ? nullptr : &*found;
}

void LayoutCompiler::spend(size_t nodes) {
  if (nodes > budget_) fail("the trace's types are too large together");
  budget_ -= nodes;
}

void LayoutCompiler::compile(Part part, const Type* type, Node& root) {
  static const Type empty{Kind::structure};
  if (type != nullptr && type->kind != Kind::structure) {
    const std::string_view path = part_paths.at(static_cast<size_t>(part));
    fail("{} is not a structure", path.substr(0, path.size() - 1));
  }
  part_ = part;
  parts_.at(static_cast<size_t>(part)) = &root;
  fill(root, type != nullptr ? *type : empty, "");
}

const Node& LayoutCompiler::find(const std::string& path) const {
  const Node* found = nullptr;
  for (size_t part = 0; part < parts_.size(); ++part) {
    if (path.starts_with(part_paths[part]))
      found = descend(parts_[part], path.substr(part_paths[part].size()));
  }
  for (size_t level = enclosing_.size(); found == nullptr && level > 0; --level)
    found = descend(enclosing_[level - 1], path);
  for (size_t part = parts_.size(); found == nullptr && part > 0; --part)
    found = descend(parts_[part - 1], path);
  if (found == nullptr || found->slot == slot::none)
    fail("there is no integer {} before the field that needs it", in_quotes(path));
  return *found;
}

void LayoutCompiler::fill(Node& node, const Type& type, std::string_view name) {
  spend(1);
  node.kind = type.kind;
  node.size = type.size;
  node.is_signed = type.is_signed;
  node.is_big_endian = type.is_big_endian.value_or(metadata_.is_big_endian);
  node.is_text = type.kind == Kind::string;
  node.alignment = type.alignment;
  node.type = &type;
  node.name = plain_name(name);
  node.steps = 1 + (name.size() + type.max_label_length) / 8;
  node.children.reserve(type.members.size());  // paths hold on to earlier children
  if (type.kind == Kind::structure) enclosing_.push_back(&node);
  for (const Member& member : type.members)
    fill(node.children.emplace_back(), *member.type, member.name);

  if (type.kind == Kind::integer) fill_integer(node);
  if (type.kind == Kind::real) node.fixed_bits = type.size;
  if (type.kind == Kind::variant) fill_variant(node);
  if (type.kind == Kind::array || type.kind == Kind::sequence) fill_list(node);
  if (type.kind == Kind::structure) {
    enclosing_.pop_back();
    plan_strides(node);
    plan_flat(node);
  }
}

void LayoutCompiler::fill_integer(Node& node) {
  for (const Role& role : roles) {
    if (role.part == part_ && role.name == node.name &&
        (enclosing_.size() == 1 || part_ == Part::event_header))
      node.slot = role.slot;
  }
  // Events are compiled when they are first met, so it is not known yet which paths lead here.
  if (node.slot == slot::none && metadata_.referred_to.contains(node.name)) node.slot = slots_++;
  node.sets_clock =
      part_ == Part::event_header && (!node.type->clock.empty() || node.name == "timestamp");
  if ((node.sets_clock || node.slot == slot::time_begin) && !node.type->clock.empty())
    clock_ = node.type->clock;
  if (node.slot == slot::none && !node.sets_clock) node.fixed_bits = node.size;
}

void LayoutCompiler::fill_variant(Node& node) {
  const Node& tag = find(node.type->path);
  node.source = tag.slot;
  node.tag = tag.type;
  spend(tag.type->labels.size());
  std::map<std::string_view, uint32_t> options;
  for (const bool plain : {false, true}) {
    for (uint32_t index = 0; index < node.children.size(); ++index) {
      options.emplace(plain ? node.children[index].name : node.type->members[index].name, index);
    }
  }
  for (const LabelRange& label : tag.type->labels) {
    auto option = options.find(label.name);
    if (option == options.end()) option = options.find(plain_name(label.name));
    if (option != options.end()) node.choices.push_back({&label, option->second});
  }
}

void LayoutCompiler::fill_list(Node& node) {
  constexpr std::string_view environment = "env.";
  const Node& element = node.children.front();
  const std::string& path = node.type->path;
  node.is_text = element.kind == Kind::integer && element.type->is_text && element.size == 8 &&
                 element.alignment == 8;
  node.length = node.type->length;
  if (path.starts_with(environment)) {
    const auto length = metadata_.environment.number(path.substr(environment.size()));
    if (!length) fail("there is no {}", in_quotes(path));
    node.length = *length;
  } else if (node.kind == Kind::sequence) {
    node.source = find(path).slot;
    return;
  }
  if (element.fixed_bits == Node::varies) return;
  const uint64_t pitch = aligned(element.fixed_bits, element.alignment);
  if (node.length == 0 || pitch < max_fixed_bits / node.length) {
    node.fixed_bits = node.length == 0 ? 0 : (node.length - 1) * pitch + element.fixed_bits;
  }
}

}  // namespace tracer::ctf
