#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/filter/instruction.h"

namespace tracer::filter {

// A run of operators of one precedence is one node, so only nesting makes the tree deep.
struct Syntax {
  enum class Kind {
    integer,
    real,  // `integer` holds its bits
    text,  // `text` is a pattern
    name,
    negate,
    plus,
    complement,
    logical_not,
    arithmetic,  // each operand after the first has a `joiner`
    comparison,
    membership,  // the first operand, among the others
    all,
    any,
  };

  Kind kind = Kind::integer;
  size_t position = 0;
  std::vector<Syntax> operands = {};
  std::string text = {};
  int64_t integer = 0;
  std::optional<uint64_t> index = {};  // the last [] of a name; any others are in its text
  Condition condition = Condition::equal;
  Operation joiner = Operation::add;
  size_t joiner_position = 0;
};

constexpr std::string_view context_prefix = "$ctx.";
constexpr std::string_view variable_prefix = "$var.";
constexpr std::string_view application_prefix = "$app.";
constexpr std::string_view duration_name = "$duration";

// Throws FilterError.
Syntax parse(std::string_view expression);

}  // namespace tracer::filter
