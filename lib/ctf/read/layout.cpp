#include "lib/ctf/read/layout.h"

#include <algorithm>
#include <map>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::ctf {
namespace {

constexpr uint64_t max_fixed_bits = uint64_t{1} << 40U;

struct RoleName {
  Part part;
  std::string_view name;
  Role role;
};

constexpr std::array<RoleName, 13> role_names{{
    {Part::packet_header, "magic", Role::magic},
    {Part::packet_header, "uuid", Role::uuid},
    {Part::packet_header, "stream_id", Role::stream_class},
    {Part::packet_header, "stream_instance_id", Role::stream_instance},
    {Part::packet_context, "timestamp_begin", Role::timestamp},
    {Part::packet_context, "timestamp_end", Role::time_end},
    {Part::packet_context, "content_size", Role::content_size},
    {Part::packet_context, "packet_size", Role::packet_size},
    {Part::packet_context, "events_discarded", Role::discarded},
    {Part::packet_context, "packet_seq_num", Role::sequence_number},
    {Part::packet_context, "cpu_id", Role::cpu},
    {Part::event_header, "id", Role::event_id},
    {Part::event_header, "timestamp", Role::timestamp},
}};
static_assert(static_cast<uint32_t>(Role::uuid) == slot::first_free);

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
    if (!is_plain || child.is_unusual || bits % 8 != 0) return;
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

// Options and elements have no part in it, so the same member of any option has the same key.
std::string key_of(Part part, const std::vector<std::string_view>& names) {
  std::string key(1, static_cast<char>(part));
  for (const std::string_view name : names) key += fmt::format("{} {}", name.size(), name);
  return key;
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
  if (part == Part::stream_context) scope.header_slots = scope.slots;
  scope.parts.at(static_cast<size_t>(part)) = &root;
  fill(root, type != nullptr ? *type : empty, "");
}

const Node& LayoutCompiler::find(const std::string& path) const {
  const Node* found = nullptr;
  for (size_t part = 0; part < scope.parts.size(); ++part) {
    if (path.starts_with(part_paths[part]))
      found = descend(scope.parts[part], path.substr(part_paths[part].size()));
  }
  for (size_t level = enclosing_.size(); found == nullptr && level > 0; --level)
    found = descend(enclosing_[level - 1], path);
  for (size_t part = scope.parts.size(); found == nullptr && part > 0; --part)
    found = descend(scope.parts[part - 1], path);
  if (found == nullptr || found->slot == slot::none)
    fail("there is no integer {} before the field that needs it", in_quotes(path));
  return *found;
}

const Node& LayoutCompiler::find(const Location& location) const {
  std::vector<std::string_view> names;
  if (!location.origin) names.assign(names_.begin(), names_.end() - 1);
  for (const std::optional<std::string>& step : location.path) {
    if (!step && names.empty()) fail("a field location leads out of its structure");
    step ? names.push_back(*step) : names.pop_back();
  }
  const auto found = scope.located.find(key_of(location.origin.value_or(part_), names));
  if (found == scope.located.end())
    fail("there is no integer {} before the field that needs it", in_quotes(names.back()));
  return *found->second;
}

const Node& LayoutCompiler::source_of(const Type& dependent) {
  spend(dependent.location.path.size() / max_type_depth);
  const Node& source = metadata_.version == 2 ? find(dependent.location) : find(dependent.path);
  scope.refers_to_headers |= part_ >= Part::stream_context && source.slot < scope.header_slots;
  return source;
}

void LayoutCompiler::fill(Node& node, const Type& type, std::string_view name) {
  spend(1);
  node.kind = type.kind;
  node.size = type.size;
  node.is_signed = type.is_signed;
  node.is_big_endian = type.is_big_endian.value_or(metadata_.is_big_endian);
  node.is_text = type.kind == Kind::string;
  node.alignment = type.alignment;
  if (part_ >= Part::event_header)
    scope.max_alignment = std::max(scope.max_alignment, type.alignment);
  node.type = &type;
  node.name = name;
  node.has_plain_name = name.empty() || is_identifier(name);
  node.is_uuid = role_of(node) == Role::uuid;
  node.is_unusual = type.has_reversed_bits || type.code_unit != 1 || type.form == Form::boolean ||
                    type.form == Form::variable_length;
  node.steps = 1 + (name.size() + type.max_label_length) / 8;
  node.children.reserve(type.members.size());  // paths hold on to earlier children
  if (type.kind == Kind::structure) enclosing_.push_back(&node);
  for (const Member& member : type.members) {
    if (type.kind == Kind::structure) names_.push_back(member.name);
    fill(node.children.emplace_back(), *member.type, member.name);
    if (type.kind == Kind::structure) names_.pop_back();
  }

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

Role LayoutCompiler::role_of(const Node& node) const {
  const bool is_in_event = part_ == Part::event_header;
  const bool goes_by_name = metadata_.version == 1 && (enclosing_.size() == 1 || is_in_event);
  if (is_in_event && !node.type->clock.empty()) return Role::timestamp;
  for (const auto& [part, name, role] : role_names) {
    const bool is_named = name == node.name && (goes_by_name || role == Role::cpu);
    if (part == part_ && (is_named || role == node.type->role)) return role;
  }
  return Role::none;
}

void LayoutCompiler::fill_integer(Node& node) {
  const Role role = role_of(node);
  node.sets_clock = role == Role::timestamp && part_ == Part::event_header;
  if (role < Role::uuid && !node.sets_clock) node.slot = static_cast<uint32_t>(role);
  if (role == Role::timestamp && !node.type->clock.empty()) scope.clock = node.type->clock;
  // Events are compiled when they are first met, so it is not known yet which paths lead here.
  const Node* first = &node;
  const bool is_referred_to =
      metadata_.referred_to.contains(metadata_.version == 2 ? names_.back() : node.name);
  if (is_referred_to && metadata_.version == 2) {
    const std::string key = key_of(part_, names_);
    spend(key.size() / 256);
    first = scope.located.try_emplace(key, &node).first->second;
  }
  if (is_referred_to && node.slot == slot::none)
    node.slot = first != &node ? first->slot : scope.slots++;
  if (node.slot == slot::none && !node.sets_clock && node.type->form != Form::variable_length)
    node.fixed_bits = node.size;
}

void LayoutCompiler::fill_variant(Node& node) {
  const Node& tag = source_of(*node.type);
  node.source = tag.slot;
  node.tag = tag.type;
  if (metadata_.version == 1) choose_by_labels(node);
  for (uint32_t index = 0; index < node.children.size(); ++index) {
    const std::vector<LabelRange>& ranges = node.type->members[index].ranges;
    spend(ranges.size());
    for (const LabelRange& range : ranges) node.choices.push_back({&range, index});
  }

  std::vector<Node::Choice> sorted = node.choices;
  std::ranges::sort(sorted, {},
                    [&](const auto& choice) { return tag.type->rank(choice.tags->low); });
  const auto clash = [&](const Node::Choice& one, const Node::Choice& next) {
    return one.child != next.child && tag.type->covers(*one.tags, next.tags->low);
  };
  if (std::ranges::adjacent_find(sorted, clash) != sorted.end()) {
    scope.ambiguity = fmt::format("a tag of the variant {} chooses two options; the first is used",
                                  in_quotes(node.name));
  }
}

void LayoutCompiler::choose_by_labels(Node& variant) {
  spend(variant.tag->labels.size());
  std::map<std::string_view, uint32_t> options;
  for (const auto name : {&Member::identifier, &Member::name}) {
    for (uint32_t index = 0; index < variant.children.size(); ++index)
      options.emplace(variant.type->members[index].*name, index);
  }
  for (const LabelRange& label : variant.tag->labels) {
    auto option = options.find(label.name);
    if (option == options.end()) option = options.find(plain_name(label.name));
    if (option != options.end()) variant.choices.push_back({&label, option->second});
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
    node.source = source_of(*node.type).slot;
    return;
  }
  if (element.fixed_bits == Node::varies) return;
  const uint64_t pitch = aligned(element.fixed_bits, element.alignment);
  if (node.length == 0 || pitch < max_fixed_bits / node.length) {
    node.fixed_bits = node.length == 0 ? 0 : (node.length - 1) * pitch + element.fixed_bits;
  }
}

}  // namespace tracer::ctf
