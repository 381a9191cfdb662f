#pragma once

#include "consumerd/drain.h"
#include "lib/protocol/consumer.h"

namespace tracer::consumerd {

// One CTF trace being written: its stream classes and their rings.
class Trace {
 public:
  Trace(const consumer::OpenTrace& request, Fd folder, Fd tap);

  void declare(const consumer::Declare& request);
  void add_rings(const consumer::AddRings& request, std::unique_ptr<RingSource> source);
  void set_active(uint32_t stream_class, bool active);
  void write_state(const std::vector<consumer::StateRecord>& records);
  void flush();
  [[nodiscard]] consumer::Report report() const;

 private:
  struct StreamClass {
    ring::SharedShapes shapes;
    bool active = false;
    std::vector<std::unique_ptr<Drain>> drains;
  };

  TraceOutput output_;
  mutable std::mutex mutex_;
  Stream state_;
  std::map<uint32_t, StreamClass> classes_;
};

}  // namespace tracer::consumerd
