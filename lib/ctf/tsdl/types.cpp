#include "lib/ctf/tsdl/types.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lib/base/text.h"

namespace tracer::ctf {
namespace {

using Token = TsdlScanner::Kind;

bool is_one_of(std::string_view value, std::initializer_list<std::string_view> spellings) {
  return std::ranges::count(spellings, value) != 0;
}

uint8_t base_of(const std::string& name) {
  if (is_one_of(name, {"16", "hexadecimal", "hex", "x", "X", "p"})) return 16;
  if (is_one_of(name, {"8", "octal", "oct", "o"})) return 8;
  return is_one_of(name, {"2", "binary", "b"}) ? 2 : 10;
}

}  // namespace

void TsdlTypes::enter_scope() {
  if (scopes_.size() > max_type_depth)
    in_.refuse(fmt::format("types nest over {} deep", max_type_depth));
  scopes_.emplace_back();
}

TypePointer TsdlTypes::find(const std::string& name) {
  for (size_t level = scopes_.size(); level > 0; --level) {
    const auto& scope = scopes_[level - 1];
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  in_.refuse(fmt::format("there is no type {}", in_quotes(name)));
}

TypePointer TsdlTypes::define(const std::string& name, TypePointer type) {
  charge(1);
  if (scopes_.back().contains(name))
    metadata_.warn(fmt::format("two types are named {}; each use has the latest", in_quotes(name)));
  return scopes_.back()[name] = std::move(type);
}

std::string TsdlTypes::path() {
  std::string whole = in_.path();
  metadata_.referred_to.emplace(plain_name(std::string_view(whole).substr(whole.rfind('.') + 1)));
  return whole;
}

Attributes TsdlTypes::attributes() {
  Attributes block;
  for (in_.expect("{"); !in_.take("}"); in_.expect(";")) {
    const std::string key = in_.word();
    in_.expect("=");
    block.values[key] = in_.value();
    if (block.values.size() > 32) in_.refuse("a type has too many attributes");
  }
  return block;
}

TypePointer TsdlTypes::scalar(Kind kind) {
  const Attributes given = kind == Kind::string && !in_.is("{") ? Attributes() : attributes();
  if (kind == Kind::string) return make({kind, 8});
  uint64_t size = given.number("size").value_or(0);
  const uint64_t exponent = given.number("exp_dig").value_or(0);
  if (kind == Kind::real) {
    const uint64_t mantissa = given.number("mant_dig").value_or(0);
    if (exponent < 2 || exponent > 15 || mantissa < 2 || mantissa > 62)
      in_.refuse("this floating-point format is not supported; the widest has 64 bits");
    size = exponent + mantissa;
  }
  if (size == 0 || size > 64) in_.refuse(fmt::format("a number has 1 to 64 bits, not {}", size));
  Type type{
      kind,
      checked_alignment(given.number("align").value_or(size % 8 == 0 ? 8 : 1)),
      static_cast<uint8_t>(size),
      static_cast<uint8_t>(exponent),
      base_of(given.text("base")),
      is_one_of(given.text("signed"), {"1", "true", "TRUE"}),
      is_one_of(given.text("encoding"), {"UTF8", "utf8", "UTF-8", "utf-8", "ASCII", "ascii"})};
  if (is_one_of(given.text("byte_order"), {"be", "network", "le"}))
    type.is_big_endian = given.text("byte_order") != "le";
  if (const std::vector<std::string> map = split(given.text("map"), '.'); map.size() == 3)
    type.clock = map[1];
  return make(std::move(type));
}

TypePointer TsdlTypes::enumeration() {
  const std::string name = in_.kind() == Token::word ? "enum " + in_.word() : "";
  if (!in_.is(":") && !in_.is("{")) return find(name);
  enter_scope();
  Type type = *(in_.take(":") ? specifier(nullptr) : find("int"));
  leave_scope();
  if (type.kind != Kind::integer) in_.refuse("an enumeration is an integer");
  type.is_text = false;
  in_.expect("{");
  for (uint64_t next = 0; !in_.take("}"); next = type.labels.back().high + 1) {
    LabelRange& label = type.labels.emplace_back(LabelRange{in_.value(), next, next});
    if (in_.take("=")) {
      label.low = in_.number();
      label.high = in_.take("...") ? in_.number() : label.low;
    }
    if (type.labels.size() > max_types) charge(type.labels.size());
    if (!in_.is("}")) in_.expect(",");
  }
  TypePointer made = make(std::move(type));
  return name.empty() ? made : define(name, made);
}

void TsdlTypes::read_members(Type& type) {
  enter_scope();
  for (in_.expect("{"); !in_.take("}"); in_.expect(";")) {
    if (take_definition()) continue;
    for (Member& member : declarations()) type.members.push_back(std::move(member));
    if (type.members.size() > max_fields_in_type)
      in_.refuse(fmt::format("a type has over {} fields", max_fields_in_type));
  }
  leave_scope();
}

TypePointer TsdlTypes::compound(Kind kind) {
  const std::string name = in_.kind() == Token::word
                               ? (kind == Kind::variant ? "variant " : "struct ") + in_.word()
                               : "";
  Type type{kind};
  if (kind == Kind::variant && in_.take("<")) {
    type.path = path();
    in_.expect(">");
  }
  if (!in_.is("{")) {
    if (type.path.empty()) return find(name);
    type.members = find(name)->members;
    return make(std::move(type));
  }
  read_members(type);
  if (in_.take("align")) {
    in_.expect("(");
    type.alignment = checked_alignment(in_.number());
    in_.expect(")");
  }
  TypePointer made = make(std::move(type));
  return name.empty() ? made : define(name, made);
}

// As in "unsigned long * name".
TypePointer TsdlTypes::alias(std::string* name) {
  constexpr size_t max_words = 16;
  std::vector<std::string> words;
  for (; (in_.kind() == Token::word || in_.is("*")) && words.size() < max_words; in_.advance()) {
    if (!in_.is("const")) words.push_back(in_.text());
  }
  if (words.empty())
    in_.refuse(fmt::format("expected a type, not {}",
                           in_.kind() == Token::end ? "the end" : in_quotes(in_.text())));
  if (name != nullptr && words.size() > 1) {
    *name = std::move(words.back());
    words.pop_back();
  }
  return find(join(words, " "));
}

TypePointer TsdlTypes::specifier(std::string* name) {
  in_.take("const");
  if (in_.take("integer")) return scalar(Kind::integer);
  if (in_.take("floating_point")) return scalar(Kind::real);
  if (in_.take("string")) return scalar(Kind::string);
  if (in_.take("struct")) return compound(Kind::structure);
  if (in_.take("variant")) return compound(Kind::variant);
  return in_.take("enum") ? enumeration() : alias(name);
}

TypePointer TsdlTypes::with_suffixes(TypePointer type) {
  std::vector<Type> dimensions;
  while (dimensions.size() <= max_type_depth && in_.take("[")) {
    Type& dimension =
        dimensions.emplace_back(Type{in_.kind() == Token::word ? Kind::sequence : Kind::array});
    if (dimension.kind == Kind::sequence) dimension.path = path();
    if (dimension.kind == Kind::array) dimension.length = in_.number();
    in_.expect("]");
  }
  for (; !dimensions.empty(); dimensions.pop_back()) {
    dimensions.back().members = {{"", std::move(type)}};
    type = make(std::move(dimensions.back()));
  }
  return type;
}

TypePointer TsdlTypes::type() { return with_suffixes(specifier(nullptr)); }

std::vector<Member> TsdlTypes::declarations() {
  std::string name;
  const TypePointer common = specifier(&name);
  std::vector<Member> members;
  if (name.empty() && in_.is(";")) return members;  // it only names a type
  do {
    if (name.empty()) name = in_.word();
    Member& member = members.emplace_back(
        Member{std::string(plain_name(name)), with_suffixes(common), std::exchange(name, "")});
    charge(1);
    if (!in_.take(":")) continue;
    Type bit_field = *member.type;
    const uint64_t bits = in_.number();
    if (bit_field.kind != Kind::integer || bits == 0 || bits > 64)
      in_.refuse("a bit field is an integer of 1 to 64 bits");
    bit_field.size = static_cast<uint8_t>(bits);
    bit_field.alignment = 1;
    member.type = make(std::move(bit_field));
  } while (in_.take(","));
  return members;
}

bool TsdlTypes::take_definition() {
  if (in_.take("typedef")) {
    for (Member& member : declarations()) define(member.identifier, std::move(member.type));
    return true;
  }
  if (!in_.take("typealias")) return false;
  TypePointer target = type();
  in_.expect(":=");
  std::string name;
  while (!in_.is(";")) {
    if (!in_.take("const")) name += (name.empty() ? "" : " ") + (in_.take("*") ? "*" : in_.word());
  }
  define(name, std::move(target));
  return true;
}

}  // namespace tracer::ctf
