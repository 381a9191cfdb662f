#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/status/aggregate_report.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int stats(const Arguments& arguments) {
  arguments.forbid_together("format", "json");
  const std::string format = arguments.has("json") ? "json" : arguments.value("format");
  const auto write = format.empty() || format == "text" ? aggregates_as_text
                     : format == "json"                 ? aggregates_as_json
                     : format == "prometheus"           ? aggregates_for_prometheus
                                                        : nullptr;
  if (write == nullptr)
    fail_usage("--format: {} is not text, json or prometheus", in_quotes(format));
  const command::Aggregates all = send(command::Stats{arguments.optional_operand()});
  const std::string text = write(all);
  static_cast<void>(fwrite(text.data(), 1, text.size(), stdout));
  if (format == "json") return 0;
  if (all.rules.empty())
    warn("the session has no aggregates; add one with 'tracer enable --aggregate'");
  for (const std::string& warning : all.warnings) warn(warning);
  return 0;
}

Command stats_command() {
  return {
      .name = "stats",
      .summary = "Show the counts, sums and histograms of a session",
      .usages = {"[SESSION] [--format text|prometheus | --json]"},
      .description =
          "Reads what the rules of 'tracer enable --aggregate' have kept, while the session runs "
          "or "
          "after it has stopped. The events of keys that found no room are in an overflow row.",
      .options = {{"format", 0, "text|json|prometheus", "How to print them; text by default"},
                  json_option},
      .examples = {{"Show those of the current session", "tracer stats"},
                   {"Print them for Prometheus", "tracer stats --format prometheus"}},
      .run = stats,
  };
}

const Listing stats_listing(Topic::reading, 6, stats_command);

}  // namespace
}  // namespace tracer::cli
