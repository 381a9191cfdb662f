#pragma once

#include <memory>
#include <string>

#include "consumerd/stream.h"
#include "lib/ring/fill.h"
#include "lib/ring/reader.h"

namespace tracer::consumerd {

// A set of rings, whoever writes them, and the way in which their writers wake the consumer.
class RingSource {
 public:
  struct Ring {
    std::unique_ptr<ring::Reader> reader;
    std::string file_suffix;
    uint32_t cpu = 0;

    // The stream of ring `number`, from what all of its set have in common.
    [[nodiscard]] Stream::Options stream(Stream::Options common, uint32_t number) const {
      common.name += file_suffix;
      common.cpu = cpu;
      common.instance += number;
      return common;
    }
  };

  virtual ~RingSource() = default;

  [[nodiscard]] virtual uint32_t ring_count() const = 0;
  [[nodiscard]] virtual bool is_used(uint32_t ring) const = 0;
  [[nodiscard]] virtual Ring open(uint32_t ring, const ring::SharedShapes& shapes,
                                  uint64_t created) = 0;

  // Any thread may ask these.
  [[nodiscard]] virtual const ring::Control& counters(uint32_t ring) const = 0;
  [[nodiscard]] virtual ring::Fill fill(uint32_t ring) const = 0;
  [[nodiscard]] virtual uint64_t memory_bytes() const = 0;

  [[nodiscard]] virtual bool is_active() const = 0;
  // Returns what the flag was.
  virtual bool set_active(bool active) = 0;
  // Whether a stop found writers waiting for room, who have yet to count their events as lost.
  [[nodiscard]] virtual bool has_blocked_writers() const { return false; }

  // After prepare_to_sleep(), a filled sub-buffer or wake() ends sleep(), even if it comes first.
  virtual void prepare_to_sleep() = 0;
  virtual void sleep(uint64_t timeout_ns) = 0;
  virtual void cancel_sleep() = 0;
  virtual void wake() = 0;
};

}  // namespace tracer::consumerd
