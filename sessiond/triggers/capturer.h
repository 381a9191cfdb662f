#pragma once

#include <map>

#include "lib/protocol/triggers.h"
#include "lib/sink/tap.h"
#include "sessiond/output/trace_handle.h"
#include "sessiond/triggers/field_values.h"
#include "sessiond/triggers/match.h"

namespace tracer::sessiond::triggers {

// Turns what a tap delivers into matches with their captured fields.
class Capturer {
 public:
  explicit Capturer(const ConditionSpec& condition);

  // Those that the channel must record.
  [[nodiscard]] std::vector<std::string> contexts() const;

  // Events that only the rings' count of losses tells of.
  static Matches counted_only(uint64_t count, uint32_t cpu);
  // The result refers to the arguments and to this object.
  Matches read(const TraceHandle& trace, const TapHeader& header, std::string_view records);

  // For each capture that no described event has had.
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  using Values = std::vector<FieldValue>;
  struct Record {
    uint64_t time_ns;
    const Schema* event;
    Values contexts;
    Values fields;
  };

  struct Cursor {
    std::string_view rest;
    uint64_t time_ns;
  };

  Record read_record(const TraceHandle& trace, uint32_t stream_class, Cursor& cursor);
  Match describe(const Record& record, uint32_t cpu);
  nlohmann::ordered_json captured(const Capture& capture, const Record& record, uint32_t cpu);

  std::vector<Capture> captures_;
  std::map<uint32_t, TraceHandle::Layout> layouts_;  // by id
  std::map<std::string, std::string> problems_;      // by field; empty once an event has had it
};

}  // namespace tracer::sessiond::triggers
