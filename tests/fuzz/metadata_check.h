#pragma once

// Judges an event's metadata without the writer's help.

#include <tracer/abi/record.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "lib/base/text.h"
#include "lib/ctf/write/metadata_writer.h"

namespace tracer::test {

inline void require(bool condition, const char* promise) {
  if (condition) return;
  (void)fprintf(stderr, "broken: %s\n", promise);
  abort();
}

// Removes the string literals from `text`, and gives their values.
inline std::vector<std::string> take_literals(std::string& text) {
  std::vector<std::string> literals;
  std::string rest;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      quoted = !quoted;
      if (quoted) literals.emplace_back();
    } else if (quoted) {
      literals.back() += text[at] == '\\' ? text[++at] : text[at];
    } else {
      rest += text[at];
    }
  }
  require(!quoted, "each literal ends");
  text = rest;
  return literals;
}

// As Babeltrace declares them: each without its first underscore, and unlike all before it.
inline size_t count_members(const std::string& text) {
  std::set<std::string> members;
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with("\t\t")) continue;
    const size_t start = line.rfind(' ') + 1;
    const std::string name = line.substr(start, line.find_first_of("[;", start) - start);
    require(!members.contains(name) && members.insert(name.substr(name[0] == '_' ? 1 : 0)).second,
            "members have distinct names");
  }
  return members.size();
}

inline void check_metadata(const Schema& schema) {
  std::vector<std::string> names{schema.name};
  size_t members = 0;
  size_t smallest_record = 0;
  for (const Field& field : schema.fields) {
    for (const Label& label : field.labels) names.push_back(label.name);
    members += field.shape == TRACER_SHAPE_SEQUENCE ? 2 : 1;
    const size_t elements = field.shape == TRACER_SHAPE_ARRAY ? field.length : 1;
    smallest_record +=
        field.shape == TRACER_SHAPE_SEQUENCE ? sizeof(uint32_t) : elements * field.element_size();
  }

  std::string text = ctf::ctf_1_8.describe_event(1, 0, schema, true);
  require(take_literals(text) == names, "the literals are the event's name and its labels");
  const auto is_syntax = [](unsigned char byte) {
    return isalnum(byte) != 0 ||
           std::string_view("_ \t\n{}[]=:;,-").find(byte) != std::string::npos;
  };
  require(std::ranges::all_of(text, is_syntax), "no odd byte is outside a literal");
  require(count_members(text) == members, "the members are the fields and their lengths");

  static const std::string zeros(TRACER_MAX_EVENT_SIZE, '\0');
  ring::ShapeTable shapes;
  shapes.add(ctf::shape_of(0, {}, schema));
  require(shapes.measure(0, zeros) ==
              (smallest_record <= zeros.size() ? smallest_record : ring::ShapeTable::cut),
          "the consumer measures a record as the metadata describes it");
}

}  // namespace tracer::test
