#pragma once

#include <span>

#include "sessiond/config/config.h"
#include "sessiond/output/state_event.h"
#include "sessiond/output/trace_link.h"

namespace tracer::sessiond {

// The event types of one domain of a session, and their ids. Each is declared to the consumer
// before anything can record it. One thread at a time owns it, and nothing here blocks.
class TraceHandle {
 public:
  TraceHandle(ConsumerProcess& consumer, const TraceOrigin& origin, Domain domain);

  [[nodiscard]] const std::shared_ptr<TraceLink>& link() const { return link_; }

  // The channel and its events enter the metadata only with publish_channel(), so that a command
  // that fails can take them back with forget_channel().
  void declare_channel(uint32_t stream_class, std::vector<Field> contexts);
  void publish_channel(uint32_t stream_class);
  void forget_channel(uint32_t stream_class);

  // The events must outlive this object. They get their ids, unless they have them.
  void declare_events(uint32_t stream_class, std::span<const Schema* const> events);
  // For one that has none, the id that the next event to be declared will get.
  [[nodiscard]] uint32_t id_of(uint32_t stream_class, const Schema* event) const;

  // What the records with this id hold. Any thread may ask. Nothing if there is no such id.
  struct Layout {
    std::vector<Field> contexts;
    Schema event;
  };
  [[nodiscard]] std::optional<Layout> layout_of(uint32_t stream_class, uint32_t id) const;

  // In a snapshot session these replace the earlier ones. There is a lifetime for each, or none.
  void write_state(std::span<const StateEvent> events, std::span<const Lifetime> lifetimes = {});
  // Writes events of these kinds from any thread. Not for snapshots.
  std::function<void(std::span<const StateEvent>)> state_writer(
      std::span<const Schema* const> kinds);
  // Keeps them beside the ring files, if there are any.
  void preserve_state(std::span<const StateEvent> events);

 private:
  struct StreamClass {
    std::vector<Field> contexts;
    std::map<const Schema*, uint32_t> ids = {};
    std::string unpublished = {};
  };

  void publish(const std::string& declarations);
  void declare_state(std::span<const StateEvent> events);
  [[nodiscard]] RingFolder* ring_folder() const;

  std::shared_ptr<TraceLink> link_;
  mutable std::mutex layouts_mutex_;  // held by layout_of, and to change the classes or their ids
  std::map<uint32_t, StreamClass> classes_;
};

}  // namespace tracer::sessiond
