#pragma once

// What the session daemon asks of its consumer daemon. The two are always of one version.
//
// The consumer inherits two sockets. Requests that wait for rings to drain go over the second,
// so that they never hold up an application that is starting.

#include "lib/base/credentials.h"
#include "lib/protocol/consumer_report.h"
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

TRACER_SERIALIZE(RingUsage, fill_percent, fill_bytes, memory_bytes)
TRACER_SERIALIZE(Report, totals, usage, chunk_bytes, write_error)

// What sets a chunk or a snapshot apart from the others of its trace.
struct Identity {
  std::array<uint8_t, 16> uuid{};
  std::string metadata;  // which the declarations follow
  uint64_t chunk = 0;    // counts up
};
TRACER_SERIALIZE(Identity, uuid, metadata, chunk)

// Each but the last two comes with a descriptor: of an empty folder, or of the tap.
enum class Destination { folder, tap, nowhere, snapshots };

// The first descriptor is a journal: a file that only consumers use, and that outlives them.
struct OpenTrace {
  static constexpr std::string_view id = "open-trace";
  using Reply = Done;
  uint64_t trace = 0;
  Identity identity;
  Credentials owner;
  Destination destination = Destination::nowhere;
  bool resumes = false;  // an earlier consumer had it
};
TRACER_SERIALIZE(OpenTrace, trace, identity, owner, destination, resumes)

struct Declare {
  static constexpr std::string_view id = "declare";
  using Reply = Done;
  uint64_t trace = 0;
  uint32_t stream_class = 0;
  std::string metadata;
  std::vector<ring::RecordShape> shapes;
};
TRACER_SERIALIZE(Declare, trace, stream_class, metadata, shapes)

// With the descriptors of a journal, of the ring file, and for eBPF's rings of their doorbell.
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
  uint64_t tracefile_size = 0;
  uint64_t tracefile_count = 0;
  uint64_t number = 0;  // among the rings of the trace, from 1
  uint64_t created = 0;
  bool writers_wait = false;
};
TRACER_SERIALIZE(AddRings, trace, stream_class, domain, file_prefix, geometry, read_timer_ns,
                 switch_timer_ns, tracefile_size, tracefile_count, number, created, writers_wait)

struct Retirement {
  bool is_done = false;  // otherwise ask again later
  uint32_t stream_class = 0;
  Totals totals;  // which no report counts any more
};
TRACER_SERIALIZE(Retirement, is_done, stream_class, totals)

// Stops the rings, and lets them go once they are drained.
struct RetireRings {
  static constexpr std::string_view id = "retire-rings";
  using Reply = Retirement;
  uint64_t trace = 0;
  uint64_t number = 0;
};
TRACER_SERIALIZE(RetireRings, trace, number)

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
  // For snapshots: when it became true, or 0 for now, and when it ceased to be, or 0.
  uint64_t since = 0;
  uint64_t until = 0;
};
TRACER_SERIALIZE(StateRecord, id, fields, since, until)

// A trace that is kept for snapshots holds the records, in place of those that it held.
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

// With an eventfd, which is signalled once, when Report::chunk_bytes has reached `chunk_bytes`.
struct SetAlarm {
  static constexpr std::string_view id = "set-alarm";
  using Reply = Done;
  uint64_t trace = 0;
  uint64_t chunk_bytes = 0;
};
TRACER_SERIALIZE(SetAlarm, trace, chunk_bytes)

// Slow. Completes the chunk and begins the next, with an empty folder if the trace has folders.
// If it fails, nothing has changed.
struct NextChunk {
  static constexpr std::string_view id = "next-chunk";
  using Reply = Done;
  uint64_t trace = 0;
  Identity identity;
  bool clears = false;  // also forgets the totals, and what is kept for snapshots
};
TRACER_SERIALIZE(NextChunk, trace, identity, clears)

// Slow. Copies the trace's rings, for the next WriteSnapshot.
struct Freeze {
  static constexpr std::string_view id = "freeze";
  using Reply = Done;
  uint64_t trace = 0;
  bool cancels = false;  // only drops the copy
};
TRACER_SERIALIZE(Freeze, trace, cancels)

// Slow. With an empty folder for each trace, in the order of their numbers.
struct WriteSnapshot {
  static constexpr std::string_view id = "write-snapshot";
  using Reply = Done;
  std::map<uint64_t, Identity> traces;
  Credentials user;
  uint64_t max_size = 0;  // of all files together; 0 is no limit
};
TRACER_SERIALIZE(WriteSnapshot, traces, user, max_size)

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
