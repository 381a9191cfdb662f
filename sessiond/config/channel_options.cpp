#include "sessiond/config/channel_options.h"

#include <tracer/abi/kernel_ring.h>
#include <unistd.h>

#include <bit>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/ring/ring_file.h"
#include "sessiond/common/file_names.h"
#include "sessiond/common/host.h"

namespace tracer::sessiond {
namespace {

constexpr uint64_t min_timer = 10 * microsecond;
constexpr uint64_t min_file_size = 4 * kibibyte;

}  // namespace

ChannelSpec normalize(ChannelSpec spec, Notes& notes) {
  check_name("channel", spec.name);
  if (spec.subbuffer_size < ring::min_subbuffer_size ||
      spec.subbuffer_size > ring::max_subbuffer_size) {
    fail_usage("--subbuf-size: {} is not between {} and {}", format_size(spec.subbuffer_size),
               format_size(ring::min_subbuffer_size), format_size(ring::max_subbuffer_size));
  }
  if (spec.subbuffer_count < 2 || spec.subbuffer_count > ring::max_subbuffers) {
    fail_usage("--num-subbuf: {} is not between 2 and {}", spec.subbuffer_count,
               ring::max_subbuffers);
  }
  for (const uint64_t timer : {spec.read_timer_ns, spec.switch_timer_ns}) {
    if (timer != 0 && timer < min_timer) {
      fail_usage("a timer of {} is too short; the least is {}", format_duration(timer),
                 format_duration(min_timer));
    }
  }
  if (spec.domain == Domain::kernel && (spec.per_process || spec.blocking_timeout_ns != 0)) {
    fail_usage(
        "--buffers-pid and --blocking-timeout go with -u; the kernel has one set of buffers, and "
        "cannot wait");
  }
  if (spec.overwrite && spec.blocking_timeout_ns != 0)
    fail_usage("--blocking-timeout needs --discard; an overwriting channel is never full");
  check_file_size("--tracefile-size", spec.tracefile_size);
  if (spec.tracefile_count != 0 && spec.tracefile_size == 0) {
    fail_usage("--tracefile-count needs --tracefile-size");
  }
  if (!std::has_single_bit(spec.subbuffer_size) || !std::has_single_bit(spec.subbuffer_count)) {
    spec.subbuffer_size = std::bit_ceil(spec.subbuffer_size);
    spec.subbuffer_count = std::bit_ceil(spec.subbuffer_count);
    notes.push_back(fmt::format("rounded up to powers of two: {} sub-buffers of {}",
                                spec.subbuffer_count, format_size(spec.subbuffer_size)));
  }
  const uint64_t per_cpu = spec.subbuffer_size * spec.subbuffer_count;
  const auto cpus = static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_ONLN));
  if (spec.domain == Domain::kernel && per_cpu > TRACER_KERNEL_MAX_RING_SIZE) {
    fail_usage(
        "buffers of {} a CPU are over a kernel channel's limit of {}; lower --subbuf-size or "
        "--num-subbuf",
        format_size(per_cpu), format_size(TRACER_KERNEL_MAX_RING_SIZE));
  }
  if (per_cpu * cpus > physical_memory() / 2) {
    fail(
        "buffers of {} on each of {} would take over half of this machine's {} of memory; "
        "lower --subbuf-size or --num-subbuf",
        format_size(per_cpu), counted(cpus, "CPU"), format_size(physical_memory()));
  }
  return spec;
}

ring::Geometry geometry_of(const ChannelSpec& spec) {
  return {ring::possible_cpus(), static_cast<uint32_t>(spec.subbuffer_count),
          static_cast<uint32_t>(spec.subbuffer_size), spec.overwrite ? 1U : 0U};
}

void check_file_size(std::string_view option, uint64_t size) {
  if (size != 0 && size < min_file_size) {
    fail_usage("{}: {} is too small; the least is {}", option, format_size(size),
               format_size(min_file_size));
  }
}

}  // namespace tracer::sessiond
