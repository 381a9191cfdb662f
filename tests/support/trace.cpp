#include "tests/support/trace.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "tests/support/debian_13.h"

namespace tracer::test {
namespace {

// The length of the value that starts `text`: up to a comma outside any string or bracket.
size_t value_length(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') quoted = !quoted;
    if (quoted) {
      if (character == '\\') ++at;
    } else if (character == '{' || character == '[' || character == '(') {
      ++depth;
    } else if (character == '}' || character == ']' || character == ')') {
      --depth;
    } else if (character == ',' && depth == 0) {
      return at;
    }
  }
  return text.size();
}

// Takes "name = value, name = value".
template <typename Visit>
void for_each_member(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const size_t equals = text.find(" = ");
    if (equals == std::string_view::npos) fail("cannot parse babeltrace2's output: {}", text);
    const std::string_view rest = text.substr(equals + 3);
    const size_t length = value_length(rest);
    visit(text.substr(0, equals), rest.substr(0, length));
    text = rest.substr(std::min(length + 2, rest.size()));
  }
}

// Takes "{ members }" or "{ }".
void add_members(std::string_view structure, Fields& fields) {
  if (structure.size() < 4) return;
  for_each_member(structure.substr(2, structure.size() - 4),
                  [&](auto name, auto value) { fields.all.emplace_back(name, value); });
}

Event parse_event(std::string_view line) {
  Event event;
  for_each_member(line, [&](std::string_view part, std::string_view value) {
    if (part == "timestamp") event.time = std::stoull(std::string(value));
    if (part == "name") event.name = value;
    if (part == "event.fields") add_members(value, event.fields);
    if (part.ends_with("event.context")) add_members(value, event.contexts);
    if (part == "stream.packet.context") {
      Fields packet;
      add_members(value, packet);
      if (packet.has("cpu_id")) event.cpu = static_cast<int>(packet.number("cpu_id"));
    }
  });
  return event;
}

Loss parse_warnings(const std::string& warnings) {
  // More than this is a counter that stepped back. Added up, it would cancel and go unseen.
  constexpr uint64_t believable = uint64_t{1} << 48;
  Loss loss;
  for (const std::string& line : split(warnings, '\n')) {
    uint64_t count = 0;
    char unit = 0;
    // NOLINTNEXTLINE(cert-err34-c): an overflow is not believable either.
    if (sscanf(line.c_str(), "WARNING: Tracer discarded %" SCNu64 " %c", &count, &unit) != 2 ||
        count > believable) {
      fail("babeltrace2 warns: {}", line);
    }
    (unit == 'e' ? loss.discarded_events : loss.discarded_packets) += count;
  }
  return loss;
}

Loss read_events(Command babeltrace, const std::string& folder,
                 const std::function<void(Event&)>& visit) {
  babeltrace.arguments.insert(babeltrace.arguments.end(), {"--clock-cycles", "--no-delta",
                                                           "--names=all", "--color=never", folder});
  babeltrace.environment["BABELTRACE_TERM_COLOR"] = "NEVER";
  Process reader(babeltrace);
  while (const std::optional<std::string> line = reader.next_line()) {
    Event event = parse_event(*line);
    visit(event);
  }
  const Result result = reader.wait();
  if (result.status != 0) fail("babeltrace2 cannot read {}\n{}", folder, result.err);
  return parse_warnings(result.err);
}

bool is_state(const Event& event) {
  return event.name.starts_with("tracer_state:") || event.name.starts_with("lttng_statedump_");
}

Trace read_with(Command babeltrace, const std::string& folder) {
  Trace trace;
  static_cast<Loss&>(trace) = read_events(std::move(babeltrace), folder, [&](Event& event) {
    (is_state(event) ? trace.state : trace.events).push_back(std::move(event));
  });
  return trace;
}

}  // namespace

bool Fields::has(std::string_view name) const {
  return std::any_of(all.begin(), all.end(),
                     [&](const auto& field) { return field.first == name; });
}

const std::string& Fields::operator[](std::string_view name) const {
  for (const auto& field : all) {
    if (field.first == name) return field.second;
  }
  fail("the event has no field {}", in_quotes(name));
}

int64_t Fields::number(std::string_view name) const {
  const std::string& value = (*this)[name];
  size_t used = 0;
  const uint64_t bits = std::stoull(value, &used, 0);
  if (used != value.size()) fail("field {} is not an integer: {}", name, value);
  return static_cast<int64_t>(bits);
}

std::string Fields::text(std::string_view name) const {
  constexpr std::string_view letters = "abefnrtv";
  constexpr std::string_view meanings = "\a\b\033\f\n\r\t\v";
  const std::string& value = (*this)[name];
  if (!value.starts_with('"')) fail("field {} is not a string: {}", name, value);
  std::string result;
  for (size_t at = 1; at + 1 < value.size(); ++at) {
    if (value[at] != '\\') {
      result += value[at];
    } else if (value[++at] == 'x') {
      result += static_cast<char>(std::stoi(value.substr(at + 1, 2), nullptr, 16));
      at += 2;
    } else {
      const size_t letter = letters.find(value[at]);
      result += letter == std::string_view::npos ? value[at] : meanings[letter];
    }
  }
  return result;
}

std::vector<Event> Trace::named(std::string_view pattern) const {
  std::vector<Event> result;
  for (const std::vector<Event>* list : {&events, &state}) {
    std::copy_if(list->begin(), list->end(), std::back_inserter(result),
                 [&](const Event& event) { return glob_matches(pattern, event.name); });
  }
  return result;
}

std::vector<std::string> Trace::names() const {
  std::vector<std::string> result;
  result.reserve(events.size());
  for (const Event& event : events) result.push_back(event.name);
  return result;
}

std::vector<int64_t> Trace::numbers(std::string_view field) const {
  std::vector<int64_t> result;
  result.reserve(events.size());
  for (const Event& event : events) result.push_back(event.fields.number(field));
  return result;
}

Trace read_trace(const std::string& folder) { return read_with({{"babeltrace2"}}, folder); }

std::optional<Trace> read_ctf_2(const std::string& folder) {
  if (run(from_debian_13({"babeltrace2", "--version"})).status == unavailable) return std::nullopt;
  return read_with(from_debian_13({"babeltrace2", "--omit-system-plugin-path"}), folder);
}

Loss for_each_event(const std::string& folder, const std::function<void(const Event&)>& visit) {
  return read_events({{"babeltrace2"}}, folder, [&](const Event& event) {
    if (!is_state(event)) visit(event);
  });
}

}  // namespace tracer::test
