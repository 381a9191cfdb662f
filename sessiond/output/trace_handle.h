#pragma once

#include <map>
#include <span>

#include "lib/protocol/consumer_report.h"
#include "lib/ring/layout.h"
#include "sessiond/config/config.h"
#include "sessiond/output/consumer_process.h"
#include "sessiond/output/state_event.h"
#include "sessiond/output/trace_origin.h"

namespace tracer::sessiond {

// The trace of one domain of a session, which the consumer daemon writes. Each event's metadata
// is with the consumer before the event has an id, and so before anything can record it.
class TraceHandle {
 public:
  // `origin` must outlive it.
  TraceHandle(ConsumerProcess& consumer, const TraceOrigin& origin, Domain domain);

  void declare_channel(const Channel& channel, std::vector<Field> contexts);

  // The events must outlive this object. They get their ids, unless they have them.
  void declare_events(uint32_t stream_class, std::span<const Schema* const> events);
  // For one that has none, the id that the next event to be declared will get.
  [[nodiscard]] uint32_t id_of(uint32_t stream_class, const Schema* event) const;

  // What the records with this id hold. Any thread may ask. Nothing if there is no such id.
  struct Layout {
    std::vector<Field> contexts;
    const Schema* event;
  };
  [[nodiscard]] std::optional<Layout> layout_of(uint32_t stream_class, uint32_t id) const;

  // Returns their number.
  uint64_t add_rings(const Channel& channel, const std::string& file_prefix,
                     const ring::Geometry& geometry, const std::vector<int>& files);
  // Call until it returns true, when all that they held has been written.
  bool retire_rings(uint64_t number);
  void set_active(uint32_t stream_class, bool active);
  // In a snapshot session these replace the earlier ones. There is a lifetime for each, or none.
  void write_state(std::span<const StateEvent> events, std::span<const Lifetime> lifetimes = {});
  // Writes events of these kinds from any thread, until the trace is closed. Not for snapshots.
  std::function<void(std::span<const StateEvent>)> state_writer(
      std::span<const Schema* const> kinds);
  // Keeps them beside the ring files, if there are any.
  void preserve_state(std::span<const StateEvent> events);
  // Has the eventfd signalled when the report's `chunk_bytes` has reached this.
  void set_alarm(uint64_t chunk_bytes, const Fd& eventfd) const;
  [[nodiscard]] const char* folder_name() const;
  [[nodiscard]] consumer::Report report() const;

  // These wait for the disk, and are called without the state's lock.
  void flush() const;
  void close() const;
  void next_chunk(const Folder* folder, bool clears) const;
  // Copies the rings for write_snapshot, or drops the copy.
  void freeze(bool cancels = false) const;
  static void write_snapshot(std::vector<const TraceHandle*> traces, const Folder& folder,
                             uint64_t max_size);

 private:
  struct StreamClass {
    std::vector<Field> contexts;
    std::map<const Schema*, uint32_t> ids;
    bool active = false;
  };

  void declare(uint32_t stream_class, std::string metadata, std::vector<ring::RecordShape> shapes);
  void declare_state(std::span<const StateEvent> events);
  [[nodiscard]] RingFolder* ring_folder() const;

  ConsumerProcess& consumer_;
  const TraceOrigin& origin_;
  uint64_t number_;
  Domain domain_;
  bool is_tap_;
  std::shared_ptr<const Fd> journal_;
  uint64_t declarations_ = 0;
  uint64_t sets_of_rings_ = 0;
  // The consumer's lock guards these.
  mutable uint64_t chunk_ = 0;
  mutable std::map<uint32_t, Totals> retired_;  // by stream class
  mutable std::mutex layouts_mutex_;            // held by layout_of, and to add a class or an id
  std::map<uint32_t, StreamClass> classes_;
};

}  // namespace tracer::sessiond
