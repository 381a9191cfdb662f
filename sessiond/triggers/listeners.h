#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::sessiond::triggers {

// The lines that one `tracer listen` has yet to read.
class Listener {
 public:
  Listener(uint32_t uid, std::vector<std::string> names);

  [[nodiscard]] bool hears(uint32_t owner, const std::string& trigger) const;
  // Never waits. False if the line was dropped for lack of room.
  bool offer(const std::string& line);
  // Sends the lines as they come, until the socket is closed or the peer speaks.
  void stream_to(int socket);

 private:
  std::string take();

  uint32_t uid_;
  std::vector<std::string> names_;
  Fd arrival_;  // an eventfd
  std::mutex mutex_;
  std::string queued_;
  uint64_t dropped_ = 0;  // after all that is queued
};

class Listeners {
 public:
  // It listens for as long as the caller keeps it.
  std::shared_ptr<Listener> subscribe(uint32_t uid, std::vector<std::string> names);
  // Returns how many listeners dropped the line.
  uint64_t publish(uint32_t owner, const std::string& trigger, const std::string& line);

 private:
  std::mutex mutex_;
  std::list<std::weak_ptr<Listener>> listeners_;
};

}  // namespace tracer::sessiond::triggers
