#include "lib/ctf/ctf2/fragments.h"

#include "lib/base/time.h"
#include "lib/ctf/ctf2/field_classes.h"

namespace tracer::ctf {
namespace {

using Json = Properties::Json;

Json parse_json(std::string_view text) {
  // Each value in memory takes far more than its text may.
  constexpr ptrdiff_t max_values = 1U << 22U;
  if (std::ranges::count_if(text, [](char letter) {
        return letter == ',' || letter == '[' || letter == '{';
      }) > max_values)
    fail("it has over {} values", max_values);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("it is not JSON: {}", printable(reason.substr(reason.find("] ") + 2, 200)));
  }
}

class Fragments {
 public:
  explicit Fragments(Metadata& metadata) : metadata_(metadata) {}

  void add_preamble(const Properties& fragment) {
    if (fragment.text("type") != "preamble") fail("the first fragment is not the preamble");
    if (fragment.count("version") != 2) fail("CTF {} is not supported", fragment.count("version"));
    for (const auto& space : fragment.object("extensions").items()) {
      if (!space.value().empty())
        fail("it needs an extension of {}, which is not supported", in_quotes(space.key()));
    }
    for (const Json& byte : fragment.array("uuid"))
      metadata_.uuid += fmt::format("{:02x}", Properties::as_integer(byte, "uuid"));
  }

  void add(const Properties& fragment, const std::string& type) {
    classes_.charge(1);
    if (type == "field-class-alias") return classes_.add_alias(fragment);
    if (type == "trace-class") return add_trace(fragment);
    if (type == "clock-class") return add_clock(fragment);
    if (type == "data-stream-class") return add_stream(fragment);
    if (type != "event-record-class") fail("there is no fragment {}", in_quotes(type));
    const uint64_t stream = fragment.count("data-stream-class-id", 0);
    if (!streams_.contains(stream)) fail("its stream class, {}, is not declared", stream);
    metadata_.events.push_back({fragment.text("name", ""), fragment.count("id", 0), stream,
                                part(fragment, "specific-context-field-class"),
                                part(fragment, "payload-field-class")});
  }

 private:
  TypePointer part(const Properties& fragment, const char* key) {
    return fragment.has(key) ? classes_.read(fragment.get(key)) : nullptr;
  }

  void add_trace(const Properties& fragment) {
    if (std::exchange(has_trace_, true))
      metadata_.warn("there are two trace classes; the second is used");
    metadata_.packet_header = part(fragment, "packet-header-field-class");
    for (const auto& entry : fragment.object("environment").items()) {
      classes_.charge(1);
      metadata_.environment.values[entry.key()] =
          entry.value().is_number() ? entry.value().dump()
                                    : Properties::as_text(entry.value(), entry.key());
    }
  }

  void add_clock(const Properties& fragment) {
    Clock clock{fragment.text("id"), fragment.text("uid", ""), fragment.count("frequency")};
    if (clock.frequency == 0) fail("its frequency is 0");
    const Properties offset(fragment.object("offset-from-origin"));
    clock.offset_ns =
        offset.integer("seconds", 0) * second + clock.to_ns(offset.count("cycles", 0));
    clocks_.insert(clock.name);
    metadata_.clocks.push_back(std::move(clock));
  }

  void add_stream(const Properties& fragment) {
    const std::string clock = fragment.text("default-clock-class-id", "");
    if (!clock.empty() && !clocks_.contains(clock))
      fail("its clock, {}, is not declared", in_quotes(clock));
    metadata_.streams.push_back({fragment.count("id", 0),
                                 part(fragment, "packet-context-field-class"),
                                 part(fragment, "event-record-header-field-class"),
                                 part(fragment, "event-record-common-context-field-class"), clock});
    streams_.insert(metadata_.streams.back().id);
  }

  Metadata& metadata_;
  FieldClasses classes_{metadata_};
  bool has_trace_ = false;
  std::set<std::string> clocks_;
  std::set<uint64_t> streams_;
};

}  // namespace

void parse_fragments(std::string_view text, Metadata& metadata) {
  constexpr int max_left_out = 1000;
  metadata.version = 2;
  Fragments fragments(metadata);
  bool has_preamble = false;
  int left_out = 0;
  for (size_t at = text.find(record_separator), end = 0; at < text.size(); at = end) {
    end = std::min(text.find(record_separator, at + 1), text.size());
    const std::string_view its_text = text.substr(at + 1, end - at - 1);
    if (its_text.find_first_not_of(" \t\r\n") == std::string_view::npos) continue;
    std::string type;
    try {
      const Json json = parse_json(its_text);
      const Properties fragment(json);
      has_preamble ? fragments.add(fragment, type = fragment.text("type"))
                   : fragments.add_preamble(fragment);
      has_preamble = true;
    } catch (const Error& error) {
      if (!has_preamble || type == "trace-class") fail("at offset {}: {}", at, error.what());
      if (end == text.size() || ++left_out == max_left_out) {
        metadata.error = error.what();
        metadata.error_offset = at;
        return;
      }
      metadata.warn(fmt::format("the fragment at offset {} is left out: {}", at, error.what()));
    }
  }
  if (!has_preamble) fail("it is not CTF metadata: there is no preamble");
}

}  // namespace tracer::ctf
