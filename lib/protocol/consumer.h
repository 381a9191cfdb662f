#pragma once

// What the session daemon asks of its consumer daemon. The two are always of one version.
// The consumer inherits two sockets. Requests that wait for rings to drain go over the second,
// so that they never hold up an application that is starting.

#include "lib/base/credentials.h"
#include "lib/protocol/model_json.h"
#include "lib/ring/layout.h"
#include "lib/ring/record_shapes.h"

TRACER_SERIALIZE(tracer_ring_geometry, cpu_count, subbuffer_count, subbuffer_size, overwrite)

namespace tracer {
TRACER_SERIALIZE(Credentials, uid, gid, groups)
}

namespace tracer::ring {
TRACER_SERIALIZE(RecordShape::Step, fixed, element_size)
TRACER_SERIALIZE(RecordShape, id, steps, trailing)
}  // namespace tracer::ring

namespace tracer::consumer {

constexpr int quick_socket = 3;
constexpr int slow_socket = 4;

// The stream class of the records that the session daemon itself supplies.
constexpr uint32_t state_stream_class = 0;

struct Done {};
TRACER_SERIALIZE_EMPTY(Done)

struct Report {
  std::map<uint32_t, Totals> totals;  // by stream class
  std::string write_error;            // the latest, if any
};
TRACER_SERIALIZE(Report, totals, write_error)

// With the descriptor of an empty folder or of a tap, unless the session has no output.
struct OpenTrace {
  static constexpr std::string_view id = "open-trace";
  using Reply = Done;
  uint64_t trace = 0;
  std::array<uint8_t, 16> uuid{};
  Credentials owner;
  std::string metadata;
  bool is_tap = false;
};
TRACER_SERIALIZE(OpenTrace, trace, uuid, owner, metadata, is_tap)

struct Declare {
  static constexpr std::string_view id = "declare";
  using Reply = Done;
  uint64_t trace = 0;
  uint32_t stream_class = 0;
  std::string metadata;
  std::vector<ring::RecordShape> shapes;
};
TRACER_SERIALIZE(Declare, trace, stream_class, metadata, shapes)

// With the ring file's descriptor, and for eBPF's rings their doorbell's too.
struct AddRings {
  static constexpr std::string_view id = "add-rings";
  using Reply = Done;
  uint64_t trace = 0;
  uint32_t stream_class = 0;
  Domain domain = Domain::user;
  std::string file_prefix;
  ring::Geometry geometry{};
  uint64_t read_timer_ns = 0;
  uint64_t switch_timer_ns = 0;
};
TRACER_SERIALIZE(AddRings, trace, stream_class, domain, file_prefix, geometry, read_timer_ns,
                 switch_timer_ns)

// Applies to the class's rings, present and future.
struct SetActive {
  static constexpr std::string_view id = "set-active";
  using Reply = Done;
  uint64_t trace = 0;
  uint32_t stream_class = 0;
  bool active = false;
};
TRACER_SERIALIZE(SetActive, trace, stream_class, active)

struct StateRecord {
  uint32_t id = 0;
  std::string fields;
};
TRACER_SERIALIZE(StateRecord, id, fields)

struct WriteState {
  static constexpr std::string_view id = "write-state";
  using Reply = Done;
  uint64_t trace = 0;
  std::vector<StateRecord> records;
};
TRACER_SERIALIZE(WriteState, trace, records)

struct GetReport {
  static constexpr std::string_view id = "get-report";
  using Reply = Report;
  uint64_t trace = 0;
};
TRACER_SERIALIZE(GetReport, trace)

// Slow. Answers when everything in the rings, and every loss, is in the files.
struct Flush {
  static constexpr std::string_view id = "flush";
  using Reply = Done;
  uint64_t trace = 0;
};
TRACER_SERIALIZE(Flush, trace)

// Slow. Flushes first.
struct CloseTrace {
  static constexpr std::string_view id = "close-trace";
  using Reply = Done;
  uint64_t trace = 0;
};
TRACER_SERIALIZE(CloseTrace, trace)

}  // namespace tracer::consumer
