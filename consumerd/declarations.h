#pragma once

#include <map>
#include <mutex>

#include "lib/protocol/consumer_memory.h"
#include "lib/ring/record_shapes.h"

namespace tracer::consumerd {

// A trace's event types, which it reads from the session daemon's log as they are needed. Any
// thread may call it.
class Declarations {
 public:
  explicit Declarations(Fd log) : log_(std::move(log)) {}

  const ring::SharedShapes& shapes(uint32_t stream_class);
  std::string metadata_from(size_t offset);

 private:
  void refresh();
  ring::SharedShapes& shapes_of(uint32_t stream_class);

  std::mutex mutex_;
  consumer::DeclarationLog log_;
  uint64_t read_ = 0;
  std::string metadata_;
  std::map<uint32_t, ring::SharedShapes> shapes_;
};

}  // namespace tracer::consumerd
