#include "sessiond/common/grant_handle.h"

#include <atomic>
#include <random>

namespace tracer::sessiond {

uint64_t new_handle() {
  static std::atomic<uint64_t> next = uint64_t{std::random_device()()} << 32U;
  return ++next;
}

}  // namespace tracer::sessiond
