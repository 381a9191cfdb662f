#include "lib/analysis/export/export.h"

#include <fmt/core.h>

#include <csignal>
#include <vector>

#include "cli/options/paths.h"
#include "cli/output/atomic_file.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "cli/reading/progress.h"
#include "cli/reading/trace_reading.h"
#include "lib/analysis/view/event_printer.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

volatile sig_atomic_t interrupted = 0;

// Returns the number of events.
uint64_t feed(analysis::Exporter& exporter, const std::string& folder, ctf::ReadOptions options) {
  uint64_t events = 0;
  ctf::Record lost;
  for (int pass = 0; pass < exporter.passes(); ++pass) {
    ctf::Reader reader(folder, options);
    for (Progress progress("Exporting"); const ctf::Record* record = reader.next();
         progress.advance(reader, pass, exporter.passes())) {
      if (interrupted != 0) fail("the export was interrupted");
      exporter.add(*record, reader);
      if (pass != 0) continue;
      events += record->type != nullptr ? 1 : 0;
      lost.lost_events += record->type != nullptr ? 0 : record->lost_events;
      lost.lost_packets += record->type != nullptr ? 0 : record->lost_packets;
    }
    exporter.end_pass();
    options.drop_warnings();
  }
  if ((lost.lost_events | lost.lost_packets) != 0)
    warn(analysis::describe_loss(lost) + " while recording");
  if (!exporter.advice().empty()) tell("Note: " + exporter.advice());
  return events;
}

int export_trace(const Arguments& arguments) {
  const std::string format = arguments.value("format");
  const std::string output = arguments.value("output");
  if (format.empty() || output.empty()) arguments.fail_missing("--format and -o FILE");
  if (format != "chrome" && format != "sqlite")
    fail_usage("--format: {} is neither chrome nor sqlite; 'tracer view' gives jsonl and csv",
               in_quotes(format));
  const ctf::ReadOptions options = read_options(arguments);
  const std::string folder = choose_trace(arguments);
  if (is_standard_output(output)) {
    if (format != "chrome") fail_usage("a database needs a file; name one with -o");
    static_cast<void>(signal(SIGPIPE, SIG_IGN));
    feed(*analysis::make_chrome_exporter(STDOUT_FILENO, "standard output"), folder, options);
    return 0;
  }
  // So that the draft is removed.
  for (const int number : {SIGINT, SIGTERM})
    static_cast<void>(signal(number, [](int /*number*/) { interrupted = 1; }));
  AtomicFile file(output);
  const uint64_t events =
      feed(*(format == "chrome" ? analysis::make_chrome_exporter(file.fd(), in_quotes(output))
                                : analysis::make_sqlite_exporter(file.path(), in_quotes(output))),
           folder, options);
  file.publish();
  tell(fmt::format("Exported {} to {}.", counted(events, "event"), output));
  return 0;
}

Command export_command() {
  return {
      .name = "export",
      .summary = "Convert a trace for Perfetto, speedscope or SQL",
      .usages = {"[DIR | SESSION] --format chrome|sqlite -o FILE [OPTIONS]"},
      .description =
          "chrome is Trace Event JSON: spans are slices, with system calls nested in them, beside "
          "what ran on each CPU. sqlite has a table for each event, with a column for each field. "
          "A file that exists is replaced once the new one is whole.",
      .options = std::vector<Option>{{"format", 0, "chrome|sqlite", "What to write"},
                                     {"output", 'o', "FILE", "Where to; - is standard output"}} +
                 time_options(),
      .examples = {{"For ui.perfetto.dev", "tracer export trace --format chrome -o trace.json"},
                   {"For SQL", "tracer export trace --format sqlite -o trace.db"}},
      .run = export_trace,
  };
}

const Listing export_listing(Topic::reading, 3, export_command);

}  // namespace
}  // namespace tracer::cli
