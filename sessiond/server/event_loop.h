#pragma once

#include "sessiond/server/command_server.h"
#include "sessiond/server/run_folder.h"

namespace tracer::sessiond {

// The daemon's main thread: accepts connections and attends to applications.
class EventLoop {
 public:
  // Call before any thread starts, so that the signals that end the daemon reach the loop alone.
  static Fd block_ending_signals();

  EventLoop(RunFolder& folder, State& state, CommandServer& commands, Fd signals);

  // Gives the applications that were running before the daemon a moment to register.
  void gather_applications();
  void run();

 private:
  enum Source : uint64_t { command_listener, application_listener, ending, consumer_death };

  void watch(int fd, uint32_t events, Source source) const;
  // Returns the time until the next is.
  uint64_t tick_if_due();
  void turn(uint64_t timeout_ns);
  void accept_application();
  [[nodiscard]] size_t registered_applications() const;

  RunFolder& folder_;
  State& state_;
  CommandServer& commands_;
  Fd signals_;
  bool ending_ = false;
  uint64_t next_tick_ = UINT64_MAX;
};

}  // namespace tracer::sessiond
