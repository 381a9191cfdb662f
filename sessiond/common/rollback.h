#pragma once

#include <functional>
#include <vector>

#include "lib/base/log.h"

namespace tracer::sessiond {

// Undoes the steps of a command, the latest first, unless the command commits.
class Rollback {
 public:
  Rollback() = default;
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback() {
    for (; !steps_.empty(); steps_.pop_back()) {
      try {
        steps_.back()();
      } catch (const std::exception& error) {
        log("cannot undo a step of a command that failed: {}", error.what());
      }
    }
  }

  void add(std::function<void()> undo) { steps_.push_back(std::move(undo)); }
  void commit() { steps_.clear(); }

 private:
  std::vector<std::function<void()>> steps_;
};

}  // namespace tracer::sessiond
