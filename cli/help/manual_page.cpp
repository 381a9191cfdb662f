#include "cli/help/manual_page.h"

#include "cli/help/help_text.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

// The first two characters keep a leading dot or quote from being a request.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

void print_term(std::string_view term, std::string_view meaning) {
  print(".TP");
  print("\\fB{}\\fR", roff(term.substr(term.find_first_not_of(' '))));
  print("{}", roff(meaning));
}

void print_usages(const Command& command) {
  for (const std::string_view usage : command.usages) {
    print("\\fBtracer{}{}\\fR {}", command.name.empty() ? "" : " ", roff(command.name),
          roff(usage));
    print(".br");
  }
}

void print_details(const Command& command) {
  for (const auto& [word, help] : command.choices) print_term(word, help);
  for (const Option& option : command.options) {
    const bool is_universal = option.name == "quiet" || option.name == "help";
    if (command.name.empty() || !is_universal) print_term(spelling(option), option.help);
  }
  for (const auto& [purpose, line] : command.examples) {
    print(".PP");
    print("{}:", roff(purpose));
    print(".RS");
    print("\\fB{}\\fR", roff(line));
    print(".RE");
  }
}

}  // namespace

void print_manual_page() {
  const Command& program = program_description();
  print(R"(.TH TRACER 1 "" "tracer {}")", TRACER_VERSION);
  print(".nh");
  print(".ad l");
  print(".SH NAME");
  print("tracer \\- {}", program.summary);
  print(".SH SYNOPSIS");
  print_usages(program);
  print(".SH DESCRIPTION");
  print("{}", roff(program.description));
  print_details(program);
  print(".SH COMMANDS");
  for (const Command& command : all_commands()) {
    print(".SS {}", roff(command.name));
    print_usages(command);
    print(".PP");
    print("{}. {}", roff(command.summary), roff(command.description));
    for (const std::string_view alias : command.aliases)
      print("\\fBtracer {}\\fR is the same command.", roff(alias));
    print_details(command);
  }
  print(".SH SEE ALSO");
  print(".BR libtracer (3),");
  print(".BR babeltrace2 (1)");
}

}  // namespace tracer::cli
