#include "lib/filter/syntax.h"

#include <algorithm>
#include <array>

#include "lib/filter/filter.h"
#include "lib/filter/tokens.h"

namespace tracer::filter {
namespace {

using Kind = Syntax::Kind;

struct Infix {
  std::string_view symbol;
  int level;  // a higher one binds tighter
  Kind kind;
  Operation operation = Operation::add;
  Condition condition = Condition::equal;
};

constexpr int prefix_level = 10;
constexpr std::array<Infix, 19> infixes{{
    {"||", 0, Kind::any},
    {"&&", 1, Kind::all},
    {"==", 2, Kind::comparison, {}, Condition::equal},
    {"!=", 2, Kind::comparison, {}, Condition::unequal},
    {"in", 2, Kind::membership},
    {"<", 3, Kind::comparison, {}, Condition::less},
    {"<=", 3, Kind::comparison, {}, Condition::at_most},
    {">", 3, Kind::comparison, {}, Condition::greater},
    {">=", 3, Kind::comparison, {}, Condition::at_least},
    {"|", 4, Kind::arithmetic, Operation::bit_or},
    {"^", 5, Kind::arithmetic, Operation::bit_xor},
    {"&", 6, Kind::arithmetic, Operation::bit_and},
    {"<<", 7, Kind::arithmetic, Operation::shift_left},
    {">>", 7, Kind::arithmetic, Operation::shift_right},
    {"+", 8, Kind::arithmetic, Operation::add},
    {"-", 8, Kind::arithmetic, Operation::subtract},
    {"*", 9, Kind::arithmetic, Operation::multiply},
    {"/", 9, Kind::arithmetic, Operation::divide},
    {"%", 9, Kind::arithmetic, Operation::remainder},
}};

Syntax wrap(Kind kind, size_t position, Syntax operand) {
  Syntax node{kind, position};
  node.operands.push_back(std::move(operand));
  return node;
}

class Parser {
 public:
  explicit Parser(std::string_view expression)
      : expression_(expression), tokens_(tokenize(expression)) {}

  Syntax whole() {
    if (token().kind == Token::Kind::end) refuse("it is empty");
    Syntax root = infix(0, 0);
    if (token().kind == Token::Kind::end) return root;
    if (is(")")) refuse("this closes nothing");
    if (token().text == "and" || token().text == "or") refuse("write '&&' or '||'");
    refuse("expected an operator");
  }

 private:
  [[nodiscard]] const Token& token() const { return tokens_[next_]; }
  [[nodiscard]] bool is(std::string_view symbol) const {
    return token().kind != Token::Kind::text && token().text == symbol;
  }
  [[noreturn]] void refuse(const std::string& problem) const {
    throw FilterError(expression_, token().position, problem);
  }
  bool take(std::string_view symbol) {
    if (!is(symbol)) return false;
    ++next_;
    return true;
  }
  void expect(std::string_view symbol) {
    if (!take(symbol)) refuse(fmt::format("expected '{}'", symbol));
  }
  [[nodiscard]] size_t deeper(size_t depth) const {
    if (depth >= max_nesting) refuse(fmt::format("it nests over {} deep", max_nesting));
    return depth + 1;
  }

  [[nodiscard]] const Infix* infix_here(int level) const {
    const auto* found = std::ranges::find_if(
        infixes, [&](const Infix& one) { return one.level == level && is(one.symbol); });
    return found == infixes.end() ? nullptr : found;
  }

  Syntax infix(int level, size_t depth) {
    if (level == prefix_level) return prefix(depth);
    Syntax left = infix(level + 1, depth);
    bool has_begun = false;
    while (const Infix* joiner = infix_here(level)) {
      const bool compares = joiner->kind == Kind::comparison || joiner->kind == Kind::membership;
      if (compares && has_begun) depth = deeper(depth);
      const size_t position = tokens_[next_++].position;
      if (compares || !has_begun) left = wrap(joiner->kind, position, std::move(left));
      has_begun = true;
      left.condition = joiner->condition;
      if (joiner->kind == Kind::membership) {
        list(left, depth);
        continue;
      }
      Syntax& right = left.operands.emplace_back(infix(level + 1, depth));
      right.joiner = joiner->operation;
      right.joiner_position = position;
    }
    return left;
  }

  void list(Syntax& membership, size_t depth) {
    depth = deeper(depth);
    expect("(");
    do {
      membership.operands.push_back(infix(0, depth));
    } while (take(","));
    expect(")");
  }

  Syntax prefix(size_t depth) {
    constexpr std::array<std::pair<std::string_view, Kind>, 4> prefixes{{{"-", Kind::negate},
                                                                         {"+", Kind::plus},
                                                                         {"~", Kind::complement},
                                                                         {"!", Kind::logical_not}}};
    for (const auto& [symbol, kind] : prefixes) {
      if (!is(symbol)) continue;
      depth = deeper(depth);
      const size_t position = tokens_[next_++].position;
      Syntax operand = prefix(depth);
      if (kind != Kind::negate || (operand.kind != Kind::integer && operand.kind != Kind::real)) {
        return wrap(kind, position, std::move(operand));
      }
      const auto bits = static_cast<uint64_t>(operand.integer);
      operand.integer =
          static_cast<int64_t>(operand.kind == Kind::real ? bits ^ 1ULL << 63U : -bits);
      operand.position = position;
      return operand;
    }
    return primary(depth);
  }

  Syntax primary(size_t depth) {
    if (is("(")) {
      depth = deeper(depth);
      ++next_;
      Syntax inner = infix(0, depth);
      expect(")");
      return inner;
    }
    const Token& first = token();
    if (first.kind == Token::Kind::name) return name();
    if (first.kind == Token::Kind::symbol || first.kind == Token::Kind::end) {
      refuse("expected a field, a number or a text");
    }
    ++next_;
    const Kind kind = first.kind == Token::Kind::text   ? Kind::text
                      : first.kind == Token::Kind::real ? Kind::real
                                                        : Kind::integer;
    return {kind, first.position, {}, first.text, first.integer};
  }

  Syntax name() {
    Syntax node{Kind::name, token().position, {}, token().text};
    const std::string& text = node.text;
    if (text.starts_with('$') && text != duration_name && !text.starts_with(context_prefix) &&
        !text.starts_with(variable_prefix) && !text.starts_with(application_prefix)) {
      refuse("after '$' comes ctx.NAME, var.NAME or duration");
    }
    for (++next_; is("[") || is("."); ++next_) {
      if (node.index) node.text += fmt::format("[{}]", *std::exchange(node.index, std::nullopt));
      if (take(".")) {
        if (token().kind != Token::Kind::name) refuse("expected a member's name");
        node.text += "." + token().text;
        continue;
      }
      ++next_;
      if (token().kind != Token::Kind::integer) refuse("an index is a constant, from 0");
      node.index = tokens_[next_++].integer;
      if (!is("]")) refuse("expected ']'");
    }
    return node;
  }

  std::string_view expression_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace

Syntax parse(std::string_view expression) {
  if (expression.size() > max_expression_size) {
    throw FilterError(expression, max_expression_size,
                      fmt::format("it is over {} bytes long", max_expression_size));
  }
  return Parser(expression).whole();
}

}  // namespace tracer::filter
