#include "sessiond/output/ring_set.h"

#include <sys/mman.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/trace_clock.h"
#include "lib/ring/kernel_reader.h"
#include "sessiond/config/channel_options.h"

namespace tracer::sessiond {
namespace {

std::vector<SharedFd> with_journal(std::vector<SharedFd> files) {
  files.insert(files.begin(),
               create_memory_file("tracer-journal", consumer::RingSwitch::reserved_size));
  return files;
}

ring::Geometry with_cpus(ring::Geometry geometry, uint32_t count) {
  if (count != 0) geometry.cpu_count = count;
  return geometry;
}

}  // namespace

SharedFd create_memory_file(const char* name, size_t size) {
  Fd file(memfd_create(name, MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0)
    fail_errno("cannot create a journal for the consumer daemon");
  return std::make_shared<Fd>(std::move(file));
}

RingSet::RingSet(ChannelSpec new_spec, uint32_t new_class, std::string new_name,
                 std::vector<SharedFd> new_files, uint32_t new_first_cpu, uint32_t new_cpu_count)
    : spec(std::move(new_spec)),
      stream_class(new_class),
      name(std::move(new_name)),
      first_cpu(new_first_cpu),
      geometry(with_cpus(geometry_of(spec), new_cpu_count)),
      created(trace_time() - millisecond),
      files(with_journal(std::move(new_files))),
      switch_(files[0]->get(), consumer::RingSwitch::reserved_size) {}

void RingSet::set_active(bool active) {
  auto& wanted = switch_.at<consumer::RingSwitch>(0);
  if (wanted.is_active() != active)
    wanted.set(active, [this](bool flag) { return exchange_flag(flag); });
}

bool RingSet::exchange_flag(bool active) const {
  if (spec.domain == Domain::kernel) {
    // Only for this moment, since the whole mapping counts as this process's memory.
    const SharedMapping rings(file()->get(),
                              geometry.cpu_count * ring::kernel_ring_stride(geometry));
    return ring::set_kernel_rings_active(&rings.at<char>(0), geometry, active);
  }
  // Not through a mapping, since anyone may have truncated a ring file.
  constexpr size_t offset = offsetof(ring::Header, active);
  uint32_t before = 0;
  const uint32_t flag = active ? 1 : 0;
  if (pread(file()->get(), &before, sizeof before, offset) != sizeof before) return active;
  write_at(file()->get(), {reinterpret_cast<const char*>(&flag), sizeof flag}, offset);
  return before != 0;
}

}  // namespace tracer::sessiond
