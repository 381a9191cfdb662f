#include "lib/ctf/model/metadata.h"

#include <bit>
#include <charconv>
#include <numeric>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::ctf {
namespace {

void order_labels(Type& type) {
  std::vector<uint32_t>& order = type.label_order;
  order.resize(type.labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t index) { return type.rank(type.labels[index].low); });
  const auto overlaps = [&](uint32_t one, uint32_t next) {
    const LabelRange& label = type.labels[one];
    return std::max(type.rank(label.low), type.rank(label.high)) >=
           type.rank(type.labels[next].low);
  };
  if (std::ranges::adjacent_find(order, overlaps) != order.end()) order.clear();
}

}  // namespace

std::string Type::label_of(uint64_t value) const {
  if (form == Form::bit_map) {
    std::vector<std::string> flags;
    for (const auto& [name, low, high] : labels) {
      const bool is_set = (value << (63 - high)) >> (63 - high + low) != 0;
      if (is_set && (flags.empty() || flags.back() != name)) flags.push_back(name);
    }
    return join(flags, "|");
  }
  if (label_order.empty()) {
    const auto label = std::ranges::find_if(labels, [&](auto& one) { return covers(one, value); });
    return label != labels.end() ? label->name : "";
  }
  const auto above = std::ranges::upper_bound(
      label_order, rank(value), {}, [this](uint32_t index) { return rank(labels[index].low); });
  return above != label_order.begin() && covers(labels[above[-1]], value) ? labels[above[-1]].name
                                                                          : "";
}

void TypeMaker::charge(size_t count) {
  charged_ += count;
  if (charged_ > max_types)
    refuse_(fmt::format("it declares over {} types, fields and labels", max_types));
}

uint32_t TypeMaker::checked_alignment(uint64_t bits) {
  constexpr uint64_t largest = 1U << 20U;
  if (!std::has_single_bit(bits) || bits > largest)
    refuse_(fmt::format("an alignment is a power of two, up to {} bits", largest));
  return static_cast<uint32_t>(bits);
}

TypePointer TypeMaker::make(Type type) {
  // Types are copied with their names, so long ones count as several.
  constexpr size_t usual_name = 128;
  charge(1 + (type.path.size() + type.clock.size()) / usual_name + type.location.path.size());
  for (const LabelRange& label : type.labels) {
    charge(1 + label.name.size() / usual_name);
    type.max_label_length = type.form == Form::bit_map
                                ? type.max_label_length + label.name.size() + 1
                                : std::max<size_t>(type.max_label_length, label.name.size());
  }
  order_labels(type);
  type.has_variant = type.kind == Kind::variant;
  std::set<std::string_view> names;
  for (const Member& member : type.members) {
    charge(1 + member.name.size() / usual_name + member.ranges.size());
    type.depth = std::max(type.depth, member.type->depth + 1);
    type.fields += member.type->fields;
    type.has_variant |= member.type->has_variant;
    if (type.kind != Kind::variant)
      type.alignment = std::max(type.alignment, member.type->alignment);
    if (type.kind == Kind::structure && !names.insert(member.name).second)
      metadata_.warn(fmt::format("a structure has two fields named {}", in_quotes(member.name)));
  }
  if (type.depth > max_type_depth) refuse_(fmt::format("types nest over {} deep", max_type_depth));
  if (type.fields > max_fields_in_type)
    refuse_(fmt::format("a type has over {} fields", max_fields_in_type));
  return std::make_shared<Type>(std::move(type));
}

std::string Attributes::text(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

std::optional<uint64_t> Attributes::number(std::string_view key) const {
  const auto found = values.find(key);
  if (found == values.end()) return std::nullopt;
  const std::string& digits = found->second;
  const bool is_negative = digits.starts_with('-');
  uint64_t number = 0;
  if (std::from_chars(digits.data() + (is_negative ? 1 : 0), digits.data() + digits.size(), number)
          .ec != std::errc()) {
    fail("{} is {}, and not a number", in_quotes(key), in_quotes(digits));
  }
  return is_negative ? -number : number;
}

}  // namespace tracer::ctf
