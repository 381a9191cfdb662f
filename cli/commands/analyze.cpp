#include <csignal>

#include "cli/parser/catalog.h"
#include "cli/reading/progress.h"
#include "cli/reading/question_options.h"
#include "cli/reading/trace_reading.h"
#include "lib/analysis/inquiry.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {
namespace {

constexpr uint64_t most_rows = 100'000;

void refuse_options_of_other_kinds(const Arguments& arguments, std::string_view kind) {
  for (const auto& [option, kinds] : {std::pair("span", "spans,critical-path,jobs"),
                                      {"span-id", "critical-path"},
                                      {"job-start", "jobs"},
                                      {"deadline", "jobs"}}) {
    const std::vector<std::string> names = split(kinds, ',');
    if (arguments.has(option) && std::ranges::count(names, kind) == 0)
      fail_usage("--{} goes with {}, not {}", option, join(names, " or "), kind);
  }
}

int analyze(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.empty()) arguments.fail_missing("a kind, such as cpu, and a trace");
  arguments.allow_operands(2);
  const analysis::Kind& kind = analysis::find_kind(operands.front(), "analyze");
  analysis::Question question = read_question(arguments);
  refuse_options_of_other_kinds(arguments, kind.name);
  if (arguments.has("top")) {
    const uint64_t top = parse_count(arguments.value("top"), "--top");
    if (top == 0 || top > most_rows)
      fail_usage("--top: {} is not between 1 and {}", top, most_rows);
    question.most_rows = question.most_cases = top;
  } else if (arguments.has("json")) {
    question.most_rows = most_rows;
  }
  const ctf::ReadOptions options = read_options(arguments);

  analysis::Inquiry inquiry(choose_trace(operands.size() == 2 ? operands.back() : ""), options,
                            std::move(question));
  if (const auto reason = analysis::why_impossible(kind, inquiry.enabled())) fail("{}", *reason);
  inquiry.prepare({&kind});
  Progress progress("Analyzing");
  inquiry.read(std::bind_front(&Progress::show, &progress));
  const analysis::Result result = inquiry.conclude(0);
  Progress::erase();

  static_cast<void>(signal(SIGPIPE, SIG_IGN));
  analysis::OutputStream out(STDOUT_FILENO, "standard output");
  if (arguments.has("json")) {
    inquiry.describe_trace(out.buffer() << R"({"trace":{)");
    out.buffer() << "},";
    analysis::write_json_members(out, result);
    out.buffer() << "}\n";
  } else {
    analysis::write_text(out, result);
  }
  out.flush();
  return 0;
}

Command analyze_command() {
  std::vector<Choice> kinds;
  for (const analysis::Kind& kind : analysis::all_kinds())
    kinds.push_back({kind.name, kind.summary});
  return {
      .name = "analyze",
      .summary = "Say where the time went, and why something was slow",
      .usages = {"KIND [DIR | SESSION] [OPTIONS]"},
      .description =
          "Answers one question about a trace, ours or LTTng's. 'tracer record --profile KIND' "
          "records what a kind needs. The kinds are:",
      .choices = kinds,
      .options = question_options() +
                 std::vector<Option>{{"top", 0, "COUNT",
                                      "Rows of each table (default: 10, and in JSON all totals)"},
                                     {"json", 0, "", "Print the result as JSON"}},
      .examples = {{"Who used the CPUs", "tracer analyze cpu trace"},
                   {"What the slowest order waited for",
                    "tracer analyze critical-path trace --span shop:order"},
                   {"The late cycles of a control loop",
                    "tracer analyze jobs trace --comm control --deadline 2ms"}},
      .run = analyze,
  };
}

const Listing analyze_listing(Topic::reading, 4, analyze_command);

}  // namespace
}  // namespace tracer::cli
