#include "lib/output/report/report.h"

#include <filesystem>

#include "cli/options/paths.h"
#include "cli/output/atomic_file.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/reading/progress.h"
#include "cli/reading/query_options.h"
#include "cli/reading/trace_reading.h"
#include "lib/base/error.h"

namespace tracer::cli {
namespace {

void print_findings_as_json(const std::string& path, const output::Report& report) {
  output::TextBuffer text;
  output::JsonWriter json(text);
  json.begin_object().member("output", absolute_path(path));
  write_findings(json.key("findings"), report.findings);
  json.end_object();
  print("{}", text.view());
}

int report(const Arguments& arguments) {
  const std::string output = arguments.has("output") ? arguments.value("output") : "report.html";
  analyses::Options options = read_query_options(arguments);
  options.max_rows = 200;
  options.max_cases = 20;
  const ctf::ReadOptions reading = read_options(arguments);
  const std::string folder = choose_trace(arguments);
  const bool is_piped = is_standard_output(output);
  if (is_piped && arguments.has("json")) fail_usage("--json needs a file for the report");
  // Tried now, so that a wrong path costs no reading, and again later, so that a signal meanwhile
  // leaves nothing behind.
  if (!is_piped) const AtomicFile trial(output);

  const output::Report made = store::retry(index_use(arguments), [&](store::Use use) {
    analyses::Query query(folder, reading, options, use);
    Progress progress("Analyzing");
    return output::make_report(query, std::filesystem::path(absolute_path(folder)).filename(),
                               std::bind_front(&Progress::show, &progress));
  });
  if (is_piped) {
    static_cast<void>(fwrite(made.html.data(), 1, made.html.size(), stdout));
    return 0;
  }
  AtomicFile file(output);
  file.write(made.html);
  file.publish();
  if (arguments.has("json")) {
    print_findings_as_json(output, made);
  } else if (!made.findings.empty() && !is_quiet()) {
    print("{}", made.findings.front().text);
  }
  for (const std::string& caveat : made.caveats) warn(caveat);
  tell(fmt::format("The report is in {}", absolute_path(output)));
  return 0;
}

Command report_command() {
  return {
      .name = "report",
      .summary = "Write every analysis and a timeline as one web page",
      .usages = {"[DIR | SESSION] [-o FILE] [OPTIONS]"},
      .description =
          "The page has the findings, a timeline of CPUs, threads and spans with the critical "
          "path, histograms, a flame graph and tables. It works offline and is under 20 MiB. "
          "'tracer record --profile all' records all that it can show. Prints the main finding.",
      .options = std::vector<Option>{{"output", 'o', "FILE",
                                      "Where to (default: report.html); - is standard output"}} +
                 query_options() +
                 std::vector<Option>{{"json", 0, "", "Print all findings as JSON"}},
      .examples = {{"Report on a trace", "tracer report trace -o report.html"}},
      .run = report,
  };
}

const Listing report_listing(Topic::reading, 5, report_command);

}  // namespace
}  // namespace tracer::cli
