#pragma once

// The filter language of docs/filters.md: parsed once, then checked and lowered for each event.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/base/error.h"
#include "lib/filter/instruction.h"
#include "lib/schema/schema.h"

namespace tracer::filter {

constexpr size_t max_expression_size = 8192;
constexpr size_t max_nesting = 32;
constexpr size_t max_text_size = 255;
constexpr size_t max_instructions = 8192;

// Its text has two further lines: the expression, and a caret under the problem.
class FilterError : public UsageError {
 public:
  FilterError(std::string_view expression, size_t position, const std::string& problem);
  explicit FilterError(const std::string& message) : UsageError(message) {}  // has no expression
};

// The expression is sound, but names something that this event lacks.
class UnknownName : public FilterError {
 public:
  using FilterError::FilterError;
};

struct Syntax;

class Filter {
 public:
  // Throws FilterError for what is wrong whatever the event.
  explicit Filter(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Syntax& syntax() const { return *syntax_; }
  [[nodiscard]] std::vector<std::string> names() const;  // each once, without a last index
  [[nodiscard]] bool uses_duration() const;
  [[nodiscard]] std::vector<std::string> variables() const;

  // Throws FilterError for a floating-point constant, which the kernel cannot compute with.
  void check_for_kernel() const;

 private:
  std::string text_;
  std::shared_ptr<const Syntax> syntax_;
};

// What names can mean.
struct Scope {
  const Schema* event = nullptr;
  std::span<const Field> contexts = {};  // $ctx.cpu_id is always there
  std::span<const std::string> variables = {};
  bool has_duration = false;
  bool is_kernel = false;  // refuses floating point
};

struct Program {
  std::vector<Instruction> code;
  std::vector<Input> inputs;
  std::string patterns;

  static Program constant(bool accepts) {
    return {{{accepts ? Operation::accept : Operation::reject}}, {}, {}};
  }
  [[nodiscard]] std::string_view pattern(const Instruction& instruction) const {
    return std::string_view(patterns).substr(pattern_offset(instruction.immediate),
                                             pattern_size(instruction.immediate));
  }
};

// Throws what compile() would for this filter alone.
void check(const Filter& filter, const Scope& scope);

// A program that accepts what any of the filters does. Throws FilterError, or Error if together
// they need over max_instructions.
Program compile(std::span<const Filter> filters, const Scope& scope);

}  // namespace tracer::filter
