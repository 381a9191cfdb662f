#pragma once

// A command is described once, as data. The parser and the help both read that description.

#include <string_view>
#include <vector>

namespace tracer::cli {

class Arguments;

struct Option {
  enum class Use { once, repeatable, value_optional };

  std::string_view name;
  char letter = 0;
  std::string_view value;  // what help calls the value; empty for a switch
  std::string_view help;
  Use use = Use::once;
};

// An option that users know from LTTng and that this program lacks.
struct RefusedOption {
  std::string_view name;
  char letter = 0;
  std::string_view advice;
};

struct Example {
  std::string_view purpose;
  std::string_view line;
};

// A word that the first operand may be.
struct Choice {
  std::string_view name;
  std::string_view help;
};

enum class Topic { recording, tuning, production, triggers, reading, other };

struct Command {
  std::string_view name;
  std::vector<std::string_view> aliases;
  std::string_view summary;
  std::vector<std::string_view> usages;  // what follows the name
  std::string_view description;
  std::vector<Choice> choices;
  std::vector<Option> options;
  std::vector<RefusedOption> refused;
  std::vector<Example> examples;
  bool ends_with_command_line = false;     // options stop at the first operand
  int (*run)(const Arguments&) = nullptr;  // returns the exit status
  Topic topic = Topic::other;              // from its Listing
};

// Joins groups of options that several commands share.
template <typename Item>
std::vector<Item> operator+(std::vector<Item> first, const std::vector<Item>& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace tracer::cli
