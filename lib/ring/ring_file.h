#pragma once

#include <memory>
#include <string>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/ring/reader.h"

namespace tracer::ring {

// A sealed, sparse file for one set of rings. `label` shows in /proc/PID/maps.
Fd create_ring_file(const Geometry& geometry, const std::string& label);

void write_header(const Fd& file, const Geometry& geometry);

// How many CPUs this machine can ever have online.
uint32_t possible_cpus();

// The consumer's view of a ring file.
class RingFile {
 public:
  RingFile(int fd, const Geometry& geometry,
           SharedMapping::Access access = SharedMapping::Access::write);

  [[nodiscard]] Header& header() const { return mapping_.at<Header>(0); }

  // Whether any writer has used the ring. Until then it needs no reader and no memory.
  [[nodiscard]] bool is_used(uint32_t ring) const;

  [[nodiscard]] std::unique_ptr<Reader> make_reader(uint32_t ring, const SharedShapes& shapes,
                                                    uint64_t (*clock)(), uint64_t created) const;

 private:
  Geometry geometry_;
  SharedMapping mapping_;
};

}  // namespace tracer::ring
