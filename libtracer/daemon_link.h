#pragma once

#include <poll.h>

#include "libtracer/event_table.h"

namespace tracer::library {

// This process's connection to one session daemon, and all that the daemon has asked for.
// Its descriptors are valid in the helper thread alone. It never blocks.
class DaemonLink {
 public:
  // The daemon listens in parent/child.
  void aim(uint32_t number, EventTable& events, std::string_view parent, std::string_view child);

  [[nodiscard]] const char* folder() const { return folder_.data(); }
  [[nodiscard]] bool is_connected() const { return socket_ >= 0; }
  [[nodiscard]] bool daemon_may_exist() const;

  // Whether the daemon's rules are in force for every event type.
  [[nodiscard]] bool is_synced() const { return synced_types_ == events_->types().size(); }

  void connect();
  void disconnect();
  // The descriptors stayed with the parent. The rings remain until the daemon says otherwise.
  void forget_connection_after_fork();

  // Declares new event types, and sends and receives what the socket allows.
  void exchange();
  [[nodiscard]] pollfd poll_request() const;

 private:
  void declare_new_types();
  bool receive();
  bool send();
  bool handle(application::Kind kind, application::Decoder& body);
  void attach(const application::Attach& message);
  void bind(application::Decoder& body);
  template <typename Predicate>
  void detach_if(Predicate predicate);
  void reset_connection();

  uint32_t number_ = 0;
  EventTable* events_ = nullptr;
  Bytes folder_;
  int socket_ = -1;
  Bytes input_;
  Bytes output_;
  Vector<int> ring_files_;  // received, for `attach` messages not yet handled
  Vector<Channel*> channels_;
  size_t declared_types_ = 0;
  uint64_t synced_types_ = UINT64_MAX;
  uint64_t loads_seen_ = 0;
};

}  // namespace tracer::library
