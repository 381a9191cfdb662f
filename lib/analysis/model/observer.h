#pragma once

#include <optional>

#include "lib/analysis/model/event_roles.h"
#include "lib/analysis/model/thread.h"

namespace tracer::analysis {

struct Interrupt {
  Name name;
  bool is_soft;
  int16_t cpu;
  uint64_t own_ns;            // without those nested in it
  const Thread* interrupted;  // null if the CPU was idle, or nobody knows
};

// What one or more descriptors stand for.
struct OpenFile {
  Name name = 0;
  ThreadId opener = nobody;  // nobody if it was open before the trace began
  uint64_t opened_ns = 0;
  std::optional<uint64_t> position = {};
  std::optional<uint64_t> previous_end = {};  // of a transfer
  bool has_seeked = false;                    // since then, to somewhere unknown
};

struct Transfer {
  enum class Order { unknown, sequential, random };

  Name file;
  bool is_write;
  uint64_t bytes;
  Order order;
};

// Who asked for a disk request, and with what.
struct Origin {
  ThreadId thread = nobody;
  Name call = 0;
  Name file = 0;
};

struct Request {
  enum class Operation : uint8_t { read, write, other };

  uint32_t device = 0;
  Operation operation = Operation::other;
  bool has_failed = false;
  uint64_t sector = 0;
  uint64_t sectors = 0;
  Origin origin = {};
  // Each is missing if the trace does not have that step.
  std::optional<uint64_t> queued_ns = {};
  std::optional<uint64_t> issued_ns = {};
  std::optional<uint64_t> completed_ns = {};
};

struct Span {
  Name name;
  uint64_t id;
  uint64_t begin_ns;
  uint64_t end_ns;
  ThreadId thread;      // that ended it
  IntervalId interval;  // of that thread, at the end
  bool has_changed_thread;
};

// Is told what the model makes of the events, in order of time. What it is told of ends at the
// model's present time.
class Observer {
 public:
  virtual ~Observer() = default;

  // The thread still has the state that is ending; after a block that is now its cause.
  virtual void on_interval(const Thread& /*thread*/) {}
  virtual void on_idle(int16_t /*cpu*/, uint64_t /*begin_ns*/) {}
  // A thread has waited for a CPU, and is about to get it from `previous`.
  virtual void on_dispatch(const Thread& /*thread*/, ThreadId /*previous*/) {}
  virtual void on_interrupt(const Interrupt& /*interrupt*/) {}
  virtual void on_thread_end(const Thread& /*thread*/) {}

  virtual void on_call_entry(const Thread& /*thread*/) {}
  virtual void on_call_exit(const Thread& /*thread*/, int64_t /*result*/) {}
  virtual void on_open(const Thread& /*thread*/, const OpenFile& /*file*/) {}
  // The opener's process has closed its last descriptor of it, or the trace is over.
  virtual void on_close(const OpenFile& /*file*/) {}
  virtual void on_transfer(const Thread& /*thread*/, const Transfer& /*transfer*/) {}

  // `depth` requests are with the device, this one included.
  virtual void on_issue(const Request& /*request*/, uint32_t /*depth*/) {}
  // Also for one whose completion the trace lacks.
  virtual void on_request(const Request& /*request*/) {}
  virtual void on_submit(const Thread& /*thread*/) {}

  virtual void on_fault(const Thread& /*thread*/, uint64_t /*address*/, bool /*is_in_kernel*/) {}
  virtual void on_cache_add(const Thread& /*thread*/, const Fields& /*fields*/) {}

  // `times` are those of its thread meanwhile.
  virtual void on_span(const Span& /*span*/, const StateTimes& /*times*/) {}
  virtual void on_sample(const Thread& /*thread*/, const ctf::Record& /*record*/,
                         const ctf::Contents& /*contents*/, const Fields& /*fields*/) {}
  // An event that Model::watch was asked for.
  virtual void on_watched(const Thread& /*thread*/, const std::string& /*event*/) {}
};

}  // namespace tracer::analysis
