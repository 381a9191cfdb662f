#include "lib/ring/ring_file.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/ring/atomic_reader.h"
#include "lib/ring/subbuffer_reader.h"

namespace tracer::ring {

void write_header(const Fd& file, const Geometry& geometry) {
  Header header{};
  header.magic = TRACER_RING_MAGIC;
  header.version = TRACER_RING_VERSION;
  header.geometry = geometry;
  if (!write_at(file.get(), {reinterpret_cast<const char*>(&header), sizeof header}, 0)) {
    fail_errno("cannot write the header of a ring file");
  }
}

Fd create_ring_file(const Geometry& geometry, const std::string& label) {
  Fd file = create_sealed_memory(label, file_size(geometry));
  if (!file) fail_errno("cannot make rings of {} a CPU", format_size(ring_size(geometry)));
  write_header(file, geometry);
  return file;
}

uint32_t possible_cpus() {
  static const uint32_t count = [] {
    const std::string ranges = read_file("/sys/devices/system/cpu/possible").value_or("");
    if (ranges.empty()) return static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_CONF));
    return static_cast<uint32_t>(std::stoul(ranges.substr(ranges.find_last_of(",-") + 1))) + 1;
  }();
  return count;
}

RingFile::RingFile(int fd, const Geometry& geometry, SharedMapping::Access access)
    : geometry_(geometry), mapping_(fd, file_size(geometry), 0, access) {}

bool RingFile::is_used(uint32_t ring) const {
  const Control& control = controls_of(&header())[ring];
  return (load_relaxed(control.head) | load_relaxed(control.lost)) != 0;
}

std::unique_ptr<Reader> RingFile::make_reader(uint32_t ring, const SharedShapes& shapes,
                                              uint64_t (*clock)(), uint64_t created) const {
  const RingView view{geometry_,
                      &controls_of(&header())[ring],
                      &mapping_.at<char>(data_offset(geometry_, ring)),
                      &shapes,
                      clock,
                      created};
  if (ring == rseq_ring(ring / 2)) return std::make_unique<SubbufferReader>(view);
  return std::make_unique<AtomicReader>(view);
}

}  // namespace tracer::ring
