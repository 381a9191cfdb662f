#include "sessiond/kernel/probes/usdt_argument.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "sessiond/kernel/model/arithmetic.h"
#include "sessiond/kernel/probes/registers.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr size_t max_argument_size = 1024;
constexpr size_t nowhere = std::string_view::npos;

struct Size {
  std::string_view prefix;
  tracer_type type;
};

constexpr std::array<Size, 10> sizes = {{{"-1", TRACER_TYPE_I8},
                                         {"-2", TRACER_TYPE_I16},
                                         {"-4", TRACER_TYPE_I32},
                                         {"-8", TRACER_TYPE_I64},
                                         {"1", TRACER_TYPE_U8},
                                         {"2", TRACER_TYPE_U16},
                                         {"4", TRACER_TYPE_U32},
                                         {"8", TRACER_TYPE_U64},
                                         {"4f", TRACER_TYPE_F32},
                                         {"8f", TRACER_TYPE_F64}}};

std::optional<uint64_t> parse_number(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, is_hex ? 16 : 10);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Expression> parse_register(std::string_view text) {
  return text.starts_with('%') ? register_value(text.substr(1)) : std::nullopt;
}

// Removes the part before the next comma from `text`.
std::string_view take_part(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(','));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

// An operand in AT&T syntax.
class OperandParser {
 public:
  OperandParser(const ElfFile& file, uint64_t site) : file_(file), site_(site) {}

  [[nodiscard]] std::optional<Expression> value(std::string_view text, const Field& field) const {
    const auto size = static_cast<uint8_t>(field.element_size());
    const bool is_memory = !text.starts_with('$') && !text.starts_with('%');
    std::optional<Expression> operand = parse_register(text);
    if (text.starts_with('$')) operand = sum(text.substr(1));
    if (is_memory) operand = address(text);
    if (!operand || (!is_memory && size == 8)) return operand;
    const auto kind = is_memory ? Expression::Kind::load_user : Expression::Kind::narrow;
    return Expression{kind, 0, size, field.is_signed(), {*operand}};
  }

 private:
  // Static variables of different source files may share a name, and then it says nothing.
  [[nodiscard]] std::optional<uint64_t> symbol_address(std::string_view name) const {
    std::set<uint64_t> addresses;
    for (const ElfFile::Symbol& symbol : file_.symbols()) {
      if (symbol.name == name) addresses.insert(symbol.address);
    }
    return addresses.size() == 1 ? std::optional(*addresses.begin()) : std::nullopt;
  }

  // Numbers and at most one symbol: "-8", "table+16", "4+table".
  [[nodiscard]] std::optional<Expression> sum(std::string_view text) const {
    uint64_t total = 0;
    bool has_symbol = false;
    while (!text.empty()) {
      const bool is_negative = text.front() == '-';
      if (is_negative || text.front() == '+') text.remove_prefix(1);
      const std::string_view term = text.substr(0, text.find_first_of("+-"));
      text.remove_prefix(term.size());
      std::optional<uint64_t> number = parse_number(term);
      if (!number && !is_negative && !std::exchange(has_symbol, true)) {
        number = symbol_address(term);
      }
      if (!number) return std::nullopt;
      total += is_negative ? -*number : *number;
    }
    // Wherever the file is loaded, a symbol keeps its distance from the probe.
    if (has_symbol) return instruction_pointer() + static_cast<int64_t>(total - site_);
    return Expression::constant(static_cast<int64_t>(total));
  }

  // DISPLACEMENT(BASE,INDEX,SCALE), of which any part may be missing.
  [[nodiscard]] std::optional<Expression> address(std::string_view text) const {
    const size_t open = text.find('(');
    std::optional<Expression> result = sum(text.substr(0, open));
    if (!result || open == nowhere) return result;
    if (!text.ends_with(')')) return std::nullopt;
    std::string_view parts = text.substr(open + 1, text.size() - open - 2);
    if (parts == "%rip") return result->kind == Expression::Kind::constant ? std::nullopt : result;
    if (const std::string_view base_name = take_part(parts); !base_name.empty()) {
      const std::optional<Expression> base = parse_register(base_name);
      if (!base) return std::nullopt;
      result = *base + *result;
    }
    if (parts.empty()) return result;
    const std::optional<Expression> index = parse_register(take_part(parts));
    const std::optional<uint64_t> scale = parts.empty() ? 1 : parse_number(parts);
    if (!index || !scale) return std::nullopt;
    return *result + *index * static_cast<int64_t>(*scale);
  }

  const ElfFile& file_;
  uint64_t site_;
};

}  // namespace

std::optional<UsdtArgument> parse_usdt_argument(std::string_view text, const ElfFile& file,
                                                uint64_t site) {
  // The oldest notes give no size.
  const size_t mark = text.find('@');
  const std::string_view prefix = mark == nowhere ? "-8" : text.substr(0, mark);
  const std::string_view operand = mark == nowhere ? text : text.substr(mark + 1);
  const auto* size = std::ranges::find(sizes, prefix, &Size::prefix);
  if (size == sizes.end() || operand.empty() || text.size() > max_argument_size)
    return std::nullopt;
  std::optional<Expression> value = OperandParser(file, site).value(operand, {"", size->type});
  if (!value) return std::nullopt;
  return UsdtArgument{size->type, std::move(*value)};
}

}  // namespace tracer::sessiond::kernel
