#include "cli/help/help_text.h"

#include <string>

#include <array>
#include <optional>
#include <utility>

#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

constexpr size_t page_width = 80;

// Continues `line` with `text`, and indents further lines as far as the first.
void print_wrapped(std::string line, std::string_view text) {
  const size_t indent = line.size();
  for (const std::string& word : split(text, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > page_width) {
      print("{}", line);
      line.assign(indent, ' ');
    }
    if (line.size() > indent) line += ' ';
    line += word;
  }
  print("{}", line);
}

void print_heading(std::string_view heading) {
  print("");
  print("{}:", heading);
}

void print_introduction(const Command& command) {
  const std::string name = command.name.empty() ? "tracer" : fmt::format("tracer {}", command.name);
  print("{}.", command.summary);
  print_heading("Usage");
  for (const std::string_view usage : command.usages) print_wrapped("  " + name + " ", usage);
  print("");
  print_wrapped("", command.description);
  if (!command.choices.empty()) print("");
  for (const auto& [word, help] : command.choices)
    print_wrapped(fmt::format("  {:15}", word), help);
  for (const std::string_view alias : command.aliases)
    print("'tracer {}' is the same command.", alias);
}

void print_options_and_examples(const Command& command) {
  print_heading("Options");
  for (const Option& option : command.options) {
    constexpr size_t column = 25;
    const std::string name = spelling(option);
    const bool fits = name.size() <= column;
    if (!fits) print("  {}", name);
    print_wrapped(fmt::format("  {:<{}} ", fits ? name.c_str() : "", column), option.help);
  }
  print_heading(command.examples.size() == 1 ? "Example" : "Examples");
  for (const Example& example : command.examples) {
    print("  # {}", example.purpose);
    print("  {}", example.line);
  }
}

}  // namespace

std::string spelling(const Option& option) {
  std::string text = option.letter == 0 ? "    " : fmt::format("-{}, ", option.letter);
  text += fmt::format("--{}", option.name);
  if (option.use == Option::Use::value_optional) return fmt::format("{}[={}]", text, option.value);
  return option.value.empty() ? text : fmt::format("{}={}", text, option.value);
}

void print_help(const Command& command) {
  print_introduction(command);
  print_options_and_examples(command);
}

void print_overview() {
  print_introduction(program_description());
  constexpr std::array topics{"Commands that record",       "Commands that tune a session",
                              "Commands for long captures", "Commands for triggers",
                              "Commands that read traces",  "Other commands"};
  std::optional<Topic> topic;
  for (const Command& command : all_commands()) {
    if (std::exchange(topic, command.topic) != command.topic)
      print_heading(topics.at(static_cast<size_t>(command.topic)));
    print_wrapped(fmt::format("  {:<16} ", command.name), command.summary);
  }
  print_options_and_examples(program_description());
}

}  // namespace tracer::cli
