#include "cli/status/aggregate_report.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "cli/status/session_report.h"
#include "lib/aggregate/definition.h"
#include "lib/base/text.h"
#include "lib/output/format/escape.h"
#include "lib/output/format/json_writer.h"
#include "lib/output/tables/result.h"

namespace tracer::cli {
namespace {

using aggregate::Definition;
using aggregate::Statistic;

// The highest value of a bucket, as text. Bucket 0 has the negative ones.
std::string highest_in(size_t bucket) {
  if (bucket <= 1) return bucket == 0 ? "-1" : "0";
  return std::to_string(UINT64_MAX >> (aggregate::bucket_count - 1 - bucket));
}

uint64_t lowest_in(size_t bucket) { return bucket <= 1 ? 0 : uint64_t{1} << (bucket - 2); }

// From the first that has a count to just past the last.
std::pair<size_t, size_t> used_buckets(std::span<const AggregateRow> rows) {
  size_t first = aggregate::bucket_count;
  size_t end = 0;
  for (const AggregateRow& row : rows) {
    for (size_t bucket = 0; bucket < row.buckets.size(); ++bucket) {
      if (row.buckets[bucket] == 0) continue;
      first = std::min(first, bucket);
      end = std::max(end, bucket + 1);
    }
  }
  return {first, end};
}

std::vector<std::string> names_of(const AggregateRow& row, size_t key_fields) {
  std::vector<std::string> names{row.event.empty() ? "(overflow)" : row.event};
  for (const KeyValue& value : row.key) names.push_back(output::printable_utf8(value.text));
  names.resize(1 + key_fields);
  return names;
}

void write_histogram(output::TextBuffer& out, const AggregateRow& row, bool is_time) {
  constexpr double max_bar_length = 40;
  const auto highest = static_cast<double>(std::ranges::max(row.buckets));
  const auto shown = [&](uint64_t value) {
    return is_time ? output::format_time(value) : std::to_string(value);
  };
  std::vector<std::vector<std::string>> lines;
  const auto [first, end] = used_buckets({&row, 1});
  for (size_t bucket = first; bucket < end; ++bucket) {
    const uint64_t count = row.buckets[bucket];
    lines.push_back(
        {bucket == 0 ? "" : shown(lowest_in(bucket)), bucket == 0 ? "up to" : "to",
         is_time ? shown(lowest_in(bucket + 1)) : highest_in(bucket), std::to_string(count),
         std::string(
             static_cast<size_t>(std::ceil(static_cast<double>(count) * max_bar_length / highest)),
             '#')});
  }
  output::write_grid(out, lines, {false, true, false, false, true}, 4);
}

void write_rule(output::TextBuffer& out, const RuleAggregates& aggregates) {
  const RuleSpec& rule = aggregates.rule;
  const Definition definition(rule.aggregate, rule.by);
  const bool is_time = rule.kind == RuleKind::syscall && definition.field.ends_with("duration");
  out << output::printable_utf8(fmt::format("{}: {}{}", rule_label(rule), aggregate_label(rule),
                                            rule.filter.empty() ? "" : ", if " + rule.filter))
      << '\n';
  if (aggregates.rows.empty()) {
    out << "  Nothing has been counted.\n";
    return;
  }
  std::vector<std::vector<std::string>> lines{{"Event"}};
  std::ranges::copy(rule.by, std::back_inserter(lines[0]));
  std::vector<bool> is_left(lines[0].size(), true);
  lines[0].emplace_back("Count");
  if (!definition.field.empty()) lines[0].insert(lines[0].end(), {"Sum", "Mean"});
  is_left.resize(lines[0].size());
  for (const AggregateRow& row : aggregates.rows) {
    std::vector<std::string>& line = lines.emplace_back(names_of(row, rule.by.size()));
    line.push_back(std::to_string(row.count));
    if (definition.field.empty()) continue;
    const double sum = std::stod(row.sum);
    const double mean = sum / static_cast<double>(row.count);
    line.push_back(is_time ? output::format_time(static_cast<uint64_t>(sum)) : row.sum);
    line.push_back(is_time ? output::format_time(static_cast<uint64_t>(mean))
                           : fmt::format("{:.2f}", mean));
  }
  output::write_grid(out, lines, is_left, 2);
  for (const AggregateRow& row : aggregates.rows) {
    if (row.buckets.empty()) continue;
    out << "\n  " << join(names_of(row, row.key.size()), " ") << '\n';
    write_histogram(out, row, is_time);
  }
}

void write_row(output::JsonWriter& json, const RuleAggregates& aggregates, size_t number,
               const AggregateRow& row) {
  const RuleSpec& rule = aggregates.rule;
  json.member("event", row.event.empty() ? rule.pattern : row.event);
  json.key("key").object([&] {
    for (size_t field = 0; field < row.key.size(); ++field) {
      const auto& [text, is_number] = row.key[field];
      json.key(rule.by[field]);
      is_number ? static_cast<void>(json.next() << text) : json.value(text);
    }
  });
  json.member("count", row.count);
  if (!row.sum.empty()) json.key("sum").next() << row.sum;
  if (!row.buckets.empty()) {
    json.key("histogram").begin_array();
    for (size_t bucket = 0; bucket < row.buckets.size(); ++bucket) {
      if (row.buckets[bucket] == 0) continue;
      json.begin_object().key("min");
      bucket == 0 ? json.value(INT64_MIN) : json.value(lowest_in(bucket));
      json.key("max").next() << highest_in(bucket);
      json.member("count", row.buckets[bucket]).end_object();
    }
    json.end_array();
  }
  json.member("overflow", row.event.empty()).member("rule", number);
  json.member("aggregate", rule.aggregate).member("channel", aggregates.channel);
}

std::string label(std::string_view name, std::string_view value) {
  output::TextBuffer valid;
  output::append_utf8(valid, value);
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : valid.view()) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

// In snake case, and apart from each other and from the labels that are taken.
std::vector<std::string> label_names(const std::vector<std::string>& fields) {
  std::set<std::string> taken{"session", "rule",     "event", "field",   "overflow",
                              "le",      "quantile", "job",   "instance"};
  std::vector<std::string> names;
  for (const std::string& field : fields) {
    std::string name;
    for (const unsigned char letter : field.substr(field.find_last_of("$.") + 1)) {
      if (isupper(letter) != 0 && !name.empty() && name.back() != '_') name += '_';
      name += static_cast<char>(tolower(letter));
    }
    while (name.starts_with("__") || !taken.insert(name).second) name.insert(0, "key_");
    names.push_back(name);
  }
  return names;
}

void write_samples(std::string& out, std::string_view metric, const std::string& rule_labels,
                   const RuleAggregates& aggregates) {
  const std::vector<std::string> names = label_names(aggregates.rule.by);
  const auto [first, end] = used_buckets(aggregates.rows);
  for (const AggregateRow& row : aggregates.rows) {
    std::string labels =
        rule_labels + ',' +
        (row.event.empty() ? label("overflow", "true") : label("event", row.event));
    for (size_t field = 0; field < row.key.size(); ++field)
      labels += ',' + label(names[field], row.key[field].text);
    if (row.sum.empty()) {
      out += fmt::format("{}{{{}}} {}\n", metric, labels, row.count);
      continue;
    }
    uint64_t so_far = 0;
    for (size_t bucket = first; bucket < end; ++bucket) {
      so_far += row.buckets[bucket];
      out +=
          fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", metric, labels, highest_in(bucket), so_far);
    }
    if (first < end)
      out += fmt::format("{}_bucket{{{},le=\"+Inf\"}} {}\n", metric, labels, row.count);
    out += fmt::format("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", metric, labels, row.sum,
                       row.count);
  }
}

}  // namespace

std::string aggregates_as_text(const command::Aggregates& all) {
  output::TextBuffer out;
  for (const RuleAggregates& rule : all.rules)
    write_rule(out << (out.view().empty() ? "" : "\n"), rule);
  return out.take();
}

std::string aggregates_as_json(const command::Aggregates& all) {
  output::TextBuffer out;
  output::JsonWriter json(out);
  json.object([&] {
    json.member("session", all.session).key("aggregates").begin_array();
    for (size_t index = 0; index < all.rules.size(); ++index) {
      for (const AggregateRow& row : all.rules[index].rows)
        json.object([&] { write_row(json, all.rules[index], index + 1, row); });
    }
    json.end_array().key("warnings").array(all.warnings);
  });
  return out.take() + '\n';
}

std::string aggregates_for_prometheus(const command::Aggregates& all) {
  struct Family {
    Statistic statistic;
    std::string_view metric;
    std::string_view type;
    std::string_view help;
  };
  std::string out;
  for (const Family& family :
       {Family{Statistic::count, "tracer_events_total", "counter", "Events that a rule counted."},
        {Statistic::sum, "tracer_values", "summary", "A field of the events that a rule counted."},
        {Statistic::histogram, "tracer_distribution", "histogram", "A field by powers of two."}}) {
    std::string samples;
    for (size_t index = 0; index < all.rules.size(); ++index) {
      const Definition definition(all.rules[index].rule.aggregate, {});
      if (definition.statistic != family.statistic) continue;
      std::string labels =
          label("session", all.session) + ',' + label("rule", std::to_string(index + 1));
      if (!definition.field.empty()) labels += ',' + label("field", definition.field);
      write_samples(samples, family.metric, labels, all.rules[index]);
    }
    if (samples.empty()) continue;
    out += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{3}", family.metric, family.help,
                       family.type, samples);
  }
  return out;
}

}  // namespace tracer::cli
