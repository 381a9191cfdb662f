// Other tracers' traces, whose folder TRACER_SHARED_TRACES names.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/trace/trace.h"
#include "tests/support/shared_traces.h"
#include "tests/support/trace.h"

namespace tracer::test {
namespace {

using ctf::Kind;

std::string integer_as_babeltrace(const ctf::Value& value) {
  const ctf::Type& type = *value.node->type;
  if (type.form == ctf::Form::boolean) return value.bits != 0 ? "true" : "false";
  const unsigned shown_bits = (type.size + 3) / 4 * 4;
  std::string number = type.base == 16
                           ? fmt::format("0x{:X}", value.bits & UINT64_MAX >> (64 - shown_bits))
                       : type.is_signed ? std::to_string(value.integer())
                                        : std::to_string(value.bits);
  if (type.base == 8) number = fmt::format("0{:o}", value.bits);
  if (type.labels.empty()) return number;
  std::vector<std::string> labels;
  if (type.form == ctf::Form::bit_map) {
    for (const std::string& flag : split(type.label_of(value.bits), '|'))
      labels.push_back('"' + flag + '"');
    std::ranges::sort(labels);
    return labels.empty() ? number : fmt::format("{} {{ {} }}", number, join(labels, ", "));
  }
  for (const ctf::LabelRange& label : type.labels) {
    if (type.covers(label, value.bits)) labels.push_back('"' + label.name + '"');
  }
  return fmt::format("( {} : container = {} )", labels.empty() ? "<unknown>" : join(labels, ", "),
                     number);
}

std::string as_babeltrace(const ctf::Value& value) {
  const ctf::Node& node = *value.node;
  if (node.kind == Kind::integer) return integer_as_babeltrace(value);
  if (node.kind == Kind::real) return fmt::format("{:g}", value.real());
  if (node.is_text) return std::string(value.text());
  if (value.present() == nullptr) return "<none>";
  std::vector<std::string> parts;
  for (const ctf::Value& child : value.children()) {
    const std::string key = node.is_list()               ? fmt::format("[{}] = ", parts.size())
                            : node.kind == Kind::variant ? ""
                                                         : fmt::format("{} = ", child.name());
    parts.push_back(
        key + (child.node->is_text ? '"' + as_babeltrace(child) + '"' : as_babeltrace(child)));
  }
  return fmt::format("{} {}{}{}", node.is_list() ? '[' : '{', join(parts, ", "),
                     parts.empty() ? "" : " ", node.is_list() ? ']' : '}');
}

class KnownTraces : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { require_shared_traces(); }
};

struct Shown {
  std::string heading;
  std::vector<std::pair<std::string, std::string>> fields = {};
};

std::vector<Shown> shown_by_babeltrace(const Trace& trace) {
  std::vector<Shown> all;
  for (const std::vector<Event>* events : {&trace.events, &trace.state}) {
    for (const Event& event : *events) {
      Shown& shown =
          all.emplace_back(Shown{fmt::format("{} {} {}", event.time, event.name, event.cpu)});
      for (const Fields* part : {&event.contexts, &event.fields}) {
        for (const auto& [name, value] : part->all)
          shown.fields.emplace_back(name, value.starts_with('"') ? part->text(name) : value);
      }
    }
  }
  return all;
}

TEST_P(KnownTraces, ReadAsInBabeltraceFieldByField) {
  std::vector<Shown> ours;
  const ctf::ReadOptions options{.warn = [](const ctf::Warning& warning) {
    ADD_FAILURE() << warning.file << ": " << warning.text;
  }};
  ctf::Reader reader = trace::Trace(shared_trace(GetParam()), options).read(options);
  uint64_t lost = 0;
  for (int64_t previous = INT64_MIN; const ctf::Record* record = reader.next();) {
    lost += record->type == nullptr ? record->lost_events : 0;
    if (record->type == nullptr) continue;
    ASSERT_LE(std::exchange(previous, record->wall_ns), record->wall_ns);
    Shown& shown = ours.emplace_back(
        Shown{fmt::format("{} {} {}", record->time_ns, record->type->name, record->cpu)});
    for (const ctf::Siblings& part : {reader.contents().contexts, reader.contents().fields}) {
      for (const ctf::Value& value : part)
        shown.fields.emplace_back(value.name(), as_babeltrace(value));
    }
  }
  const Trace trace = read_trace(shared_trace(GetParam()));
  std::vector<Shown> theirs = shown_by_babeltrace(trace);
  EXPECT_EQ(lost, trace.discarded_events);
  ASSERT_EQ(ours.size(), theirs.size());

  // Streams may come in either order at one instant.
  for (auto* events : {&ours, &theirs}) std::ranges::stable_sort(*events, {}, &Shown::heading);
  for (size_t place = 0; place < ours.size(); ++place) {
    ASSERT_EQ(ours[place].heading, theirs[place].heading);
    // For an empty string, babeltrace2 2.0 shows what the field held in an earlier event.
    for (size_t field = 0; field < std::min(ours[place].fields.size(), theirs[place].fields.size());
         ++field) {
      if (ours[place].fields[field].second.empty()) theirs[place].fields[field].second.clear();
    }
    ASSERT_EQ(ours[place].fields, theirs[place].fields) << ours[place].heading;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shared, KnownTraces,
    testing::Values("babeltrace/2packets", "babeltrace/array-align-elem",
                    "babeltrace/barectf-event-before-packet", "babeltrace/crlf-metadata",
                    "babeltrace/ev-disc-no-ts-begin-end", "babeltrace/lttng-crash",
                    "babeltrace/lttng-tracefile-rotation", "babeltrace/meta-variant-one-underscore",
                    "babeltrace/meta-variant-reserved-keywords", "babeltrace/multi-domains",
                    "babeltrace/no-packet-context", "babeltrace/sequence", "babeltrace/smalltrace",
                    "babeltrace/succeed1", "babeltrace/wk-heartbeat-u", "tracecompass/bug446190",
                    "tracecompass/many-threads", "known-workload"),
    [](const auto& trace) {
      std::string name = trace.param;
      std::ranges::replace_if(
          name, [](char letter) { return isalnum(letter) == 0; }, '_');
      return name;
    });

using KnownCounts = KnownTraces;
using KnownCtf2 = KnownTraces;

// "len = 2, blob = { 0a ff }" with the array that we make of it, and texts without escapes.
std::string in_our_terms(std::string line) {
  for (size_t at = 0; (at = line.find('\\', at)) != std::string::npos; ++at) line.erase(at, 1);
  for (size_t at = 0; (at = line.find("blob = {", at)) != std::string::npos;) {
    at = line.find('{', at);
    const size_t end = line.find('}', at);
    std::vector<std::string> bytes;
    for (const std::string& byte : split(line.substr(at + 1, end - at - 1), ' '))
      bytes.push_back(fmt::format("[{}] = 0x{:X}", bytes.size(), std::stoi(byte, nullptr, 16)));
    line.replace(at, end + 1 - at, bytes.empty() ? "[ ]" : "[ " + join(bytes, ", ") + " ]");
  }
  return line;
}

// NAME.txt is what babeltrace2 2.1 prints. Streams may come in either order at one instant.
TEST_F(KnownCtf2, ReadAsInBabeltrace) {
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(shared_trace("ctf2"))) {
    const std::optional<std::string> text = read_file(entry.path().string() + ".txt");
    if (!text) continue;
    SCOPED_TRACE(entry.path());
    ++compared;
    std::multimap<std::string, std::string> by_time;
    for (const std::string& line : split(*text, '\n'))
      by_time.emplace(line.substr(0, line.starts_with('[') ? line.find(']') + 1 : 0),
                      in_our_terms(line));

    ctf::Reader reader = trace::Trace(entry.path()).read();
    while (const ctf::Record* record = reader.next()) {
      if (record->type == nullptr) continue;
      std::vector<std::string> fields;
      for (const ctf::Value& value : reader.contents().fields) {
        const char* quote = value.node->is_text ? "\"" : "";
        fields.push_back(
            fmt::format("{} = {}{}{}", value.name(), quote, as_babeltrace(value), quote));
      }
      const std::string payload = fields.empty() ? "" : "{ " + join(fields, ", ") + " }";
      const auto [first, last] = by_time.equal_range(
          record->type->stream->has_time
              ? fmt::format("[{}.{:09}]", record->wall_ns / second, record->wall_ns % second)
              : "");
      const auto found = std::find_if(first, last, [&](const auto& line) {
        return line.second.ends_with(payload) &&
               line.second.find(record->type->name + ":") != std::string::npos;
      });
      EXPECT_NE(found, last) << record->wall_ns << " " << record->type->name << ": " << payload
                             << "\n"
                             << (first != last ? first->second : "");
      if (found == last) break;
      by_time.erase(found);
    }
    EXPECT_EQ(by_time.size(), 0);
  }
  EXPECT_GE(compared, 30);
}

TEST_F(KnownCounts, AreThoseThatWerePublished) {
  for (const auto& [name, events, losses] : {std::tuple("tracecompass/bug446190", 31556, 0),
                                             {"tracecompass/many-threads", 240644, 0},
                                             {"tracecompass/hello-lost", 32300, 562},
                                             {"known-workload", 32767, 0}}) {
    std::array<int, 2> counts{};
    std::string warnings;
    const ctf::ReadOptions options{
        .warn = [&](const ctf::Warning& warning) { warnings += warning.text; }};
    ctf::Reader reader = trace::Trace(shared_trace(name), options).read(options);
    while (const ctf::Record* record = reader.next()) ++counts.at(record->type == nullptr ? 1 : 0);
    EXPECT_THAT(counts, testing::ElementsAre(events, losses)) << name;
    EXPECT_EQ(warnings.find("steps back") != std::string::npos, losses != 0) << name;
  }
}

}  // namespace
}  // namespace tracer::test
