#include "lib/ctf/ctf2/field_classes.h"

namespace tracer::ctf {
namespace {

using Json = Properties::Json;

void add_ranges(std::vector<LabelRange>& to, const std::string& name, const Json& ranges) {
  const auto is_pair = [](const Json& range) { return range.is_array() && range.size() == 2; };
  if (!ranges.is_array() || !std::ranges::all_of(ranges, is_pair))
    fail("a set of ranges is an array of pairs");
  for (const Json& range : ranges) {
    to.push_back({Properties::limited(name), Properties::as_integer(range[0], "a range's bound"),
                  Properties::as_integer(range[1], "a range's bound")});
  }
}

// Of several, one is enough: a packet with only one length has that for both.
Role read_role(const Properties& given) {
  static const std::map<std::string, Role> roles{
      {"packet-magic-number", Role::magic},
      {"metadata-stream-uuid", Role::uuid},
      {"data-stream-class-id", Role::stream_class},
      {"data-stream-id", Role::stream_instance},
      {"default-clock-timestamp", Role::timestamp},
      {"packet-end-default-clock-timestamp", Role::time_end},
      {"packet-total-length", Role::packet_size},
      {"packet-content-length", Role::content_size},
      {"discarded-event-record-counter-snapshot", Role::discarded},
      {"packet-sequence-number", Role::sequence_number},
      {"event-record-class-id", Role::event_id}};
  Role role = Role::none;
  for (const Json& entry : given.array("roles")) {
    const std::string name = Properties::as_text(entry, "a role");
    if (!roles.contains(name)) fail("there is no role {}", in_quotes(name));
    role = std::min(role, roles.at(name));
  }
  return role;
}

Type as_integer(Type type, const Properties& given, bool is_signed) {
  const uint64_t base = given.count("preferred-display-base", 10);
  if (base != 2 && base != 8 && base != 10 && base != 16)
    Properties::refuse("preferred-display-base", "2, 8, 10 or 16");
  type.base = base;
  type.is_signed = is_signed;
  for (const auto& mapping : given.object("mappings").items())
    add_ranges(type.labels, mapping.key(), mapping.value());
  return type;
}

void set_encoding(Type& text, const Properties& given) {
  const size_t choice =
      given.choice("encoding", {"utf-8", "utf-16be", "utf-16le", "utf-32be", "utf-32le"}, "utf-8");
  text.code_unit = 1U << (choice + 1) / 2;
  text.is_big_endian = choice % 2 == 1;
}

}  // namespace

Location FieldClasses::read_location(const Json& location) {
  const Properties given(location);
  Location read;
  if (given.has("origin")) {
    read.origin = static_cast<Part>(given.choice(
        "origin",
        {"packet-header", "packet-context", "event-record-header", "event-record-common-context",
         "event-record-specific-context", "event-record-payload"}));
  }
  for (const Json& step : given.array("path"))
    read.path.push_back(step.is_null() ? std::nullopt
                                       : std::optional(Properties::as_text(step, "path")));
  if (read.path.empty() || !read.path.back()) fail("a field location must end with a name");
  metadata_.referred_to.insert(*read.path.back());
  return read;
}

void FieldClasses::set_length(Type& list, const Properties& given, bool is_dynamic) {
  list.kind = is_dynamic ? Kind::sequence : Kind::array;
  if (is_dynamic) list.location = read_location(given.get("length-field-location"));
  if (!is_dynamic) list.length = given.count("length");
}

// A string or a BLOB, but for its length.
Type FieldClasses::bytes(const Properties& given, bool is_text) {
  Type list{Kind::array};
  list.members = {{"", make({.alignment = 8, .size = 8, .base = 16, .is_text = is_text})}};
  if (is_text) set_encoding(list, given);
  return list;
}

Type FieldClasses::fixed_length(const Properties& given, std::string_view name) {
  const uint64_t size = given.count("length");
  if (size == 0 || size > 64) fail("a number has 1 to 64 bits, not {}", size);
  Type type{Kind::integer, checked_alignment(given.count("alignment", 1)),
            static_cast<uint8_t>(size)};
  type.is_big_endian = given.choice("byte-order", {"little-endian", "big-endian"}) == 1;
  type.has_reversed_bits =
      given.has("bit-order") &&
      (given.choice("bit-order", {"first-to-last", "last-to-first"}) == 1) != *type.is_big_endian;
  if (name == "unsigned-integer" || name == "signed-integer")
    return as_integer(std::move(type), given, name == "signed-integer");
  if (name == "boolean") {
    type.form = Form::boolean;
  } else if (name == "floating-point-number") {
    if (size != 16 && size != 32 && size != 64) fail("no floating-point number has {} bits", size);
    type.kind = Kind::real;
    type.exponent_bits = size == 16 ? 5 : size == 32 ? 8 : 11;
  } else if (name == "bit-array" || name == "bit-map") {
    type.base = 16;
    type.form = Form::bit_map;
    for (const auto& flag : given.object("flags").items())
      add_ranges(type.labels, flag.key(), flag.value());
    for (const LabelRange& flag : type.labels) {
      if (flag.low > flag.high || flag.high >= size)
        fail("the flag {} has bits that its field lacks", in_quotes(flag.name));
    }
  } else {
    fail("there is no field class {}", in_quotes(given.text("type")));
  }
  return type;
}

Type FieldClasses::compound(const Properties& given, std::string_view name, uint32_t depth) {
  Type type{Kind::structure};
  if (name == "structure") {
    type.alignment = checked_alignment(given.count("minimum-alignment", 1));
    for (const Json& entry : given.array("member-classes")) {
      const Properties member(entry);
      type.members.push_back({member.text("name"), read(member.get("field-class"), depth + 1)});
    }
    return type;
  }
  type.kind = Kind::variant;
  type.location = read_location(given.get("selector-field-location"));
  const auto add_option = [&](const Properties& option, std::string its_name) -> Member& {
    return type.members.emplace_back(
        Member{std::move(its_name), read(option.get("field-class"), depth + 1)});
  };
  if (name == "optional") {
    static const Json if_true = Json::parse("[[1, 1]]");
    type.form = Form::optional;
    add_ranges(add_option(given, "").ranges, "",
               given.has("selector-field-ranges") ? given.get("selector-field-ranges") : if_true);
    return type;
  }
  for (const Json& entry : given.array("options")) {
    const Properties option(entry);
    const std::string number = std::to_string(type.members.size());
    add_ranges(add_option(option, option.text("name", number.c_str())).ranges, "",
               option.get("selector-field-ranges"));
  }
  return type;
}

TypePointer FieldClasses::read(const Json& field_class, uint32_t depth) {
  if (depth > max_type_depth) fail("types nest over {} deep", max_type_depth);
  if (field_class.is_string()) {
    const std::string alias = Properties::as_text(field_class, "");
    if (!aliases_.contains(alias)) fail("there is no alias {}", in_quotes(alias));
    return aliases_.at(alias);
  }
  const Properties given(field_class);
  const std::string name = given.text("type");
  const auto after = [&](std::string_view prefix) {
    return std::string_view(name).substr(name.starts_with(prefix) ? prefix.size() : name.size());
  };
  const bool is_dynamic = name.starts_with("dynamic");
  const std::string_view list = after(is_dynamic ? "dynamic-length-" : "static-length-");
  const std::string_view variable = after("variable-length-");
  Type type{Kind::string, 8};
  if (name.starts_with("fixed-length-")) {
    type = fixed_length(given, after("fixed-length-"));
  } else if (variable == "unsigned-integer" || variable == "signed-integer") {
    type = as_integer({.alignment = 8, .size = 64, .form = Form::variable_length}, given,
                      variable == "signed-integer");
  } else if (name == "null-terminated-string") {
    set_encoding(type, given);
  } else if (list == "string" || list == "blob") {
    set_length(type = bytes(given, list == "string"), given, is_dynamic);
  } else if (list == "array") {
    type.alignment = checked_alignment(given.count("minimum-alignment", 1));
    type.members = {{"", read(given.get("element-field-class"), depth + 1)}};
    set_length(type, given, is_dynamic);
  } else if (name == "structure" || name == "variant" || name == "optional") {
    type = compound(given, name, depth);
  } else {
    fail("there is no field class {}", in_quotes(name));
  }
  type.role = read_role(given);
  return make(std::move(type));
}

void FieldClasses::add_alias(const Properties& fragment) {
  const std::string name = fragment.text("name");
  if (!aliases_.insert_or_assign(name, read(fragment.get("field-class"))).second)
    metadata_.warn(fmt::format("two types are named {}; each use has the latest", in_quotes(name)));
}

}  // namespace tracer::ctf
