#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/parser/command.h"

namespace tracer::cli {

// A command line, parsed against a command's description. Options go by their long names.
// Every error is a UsageError.
class Arguments {
 public:
  Arguments(const Command& command, const std::vector<std::string>& words);

  [[nodiscard]] bool has(std::string_view option) const { return values_.contains(option); }
  // Empty if the option is absent; an empty value is refused when parsing.
  [[nodiscard]] std::string value(std::string_view option) const;
  // The value of every use of the option, commas and all.
  [[nodiscard]] std::vector<std::string> values(std::string_view option) const;
  // The comma-separated items of every use of the option.
  [[nodiscard]] std::vector<std::string> list(std::string_view option) const;
  // Those items as numbers.
  [[nodiscard]] std::set<int64_t> numbers(std::string_view option) const;

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  // The only operand, or empty if there is none.
  [[nodiscard]] std::string optional_operand() const;
  // The same, for a command whose --all stands for every name and so takes none.
  [[nodiscard]] std::string operand_unless_all() const;
  // The comma-separated items of every operand.
  [[nodiscard]] std::vector<std::string> operand_list() const;

  // For a command whose options apply to what precedes them. An operand has no option.
  struct Word {
    std::string option;
    std::string value;
  };
  [[nodiscard]] const std::vector<Word>& in_order() const { return in_order_; }

  void allow_operands(size_t max_count) const;
  void forbid_together(std::string_view first, std::string_view other) const;
  // Throws an error that says the command needs `what`.
  [[noreturn]] void fail_missing(std::string_view what) const;

 private:
  void add(const std::string& name, const std::vector<std::string>& values);

  const Command* command_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
  std::vector<std::string> operands_;
  std::vector<Word> in_order_;
};

}  // namespace tracer::cli
