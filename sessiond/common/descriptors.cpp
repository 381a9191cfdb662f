#include "sessiond/common/descriptors.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "lib/base/time.h"

namespace tracer::sessiond {
namespace {

rlim_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

bool is_among_last_descriptors(const Fd& newest) {
  const rlim_t limit = descriptor_limit();
  return newest.get() + std::min<rlim_t>(limit / 4, 256) >= limit;
}

std::string out_of_descriptors() {
  return fmt::format(
      "the session daemon has run out of file descriptors; start it with a hard limit above {} "
      "('ulimit -Hn', or LimitNOFILE in its unit)",
      descriptor_limit());
}

// Only while there is room, except for one: the others were given up for someone to use.
void Acceptor::restock() {
  while (spares_.size() < wanted_) {
    Fd spare(open("/", O_PATH | O_CLOEXEC));
    if (!spare || (!spares_.empty() && is_among_last_descriptors(spare))) return;
    spares_.push_back(std::move(spare));
  }
}

Fd Acceptor::accept(int listener) {
  const auto try_accept = [listener] {
    return Fd(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  };
  const auto is_full = [] { return errno == EMFILE || errno == ENFILE; };
  restock();
  Fd socket = try_accept();
  if (socket ? is_among_last_descriptors(socket) : is_full()) spares_.clear();
  if (!socket && is_full()) socket = try_accept();
  // The connection stays queued, so without a pause this would spin until a descriptor is free.
  if (!socket && is_full()) sleep_ns(10 * millisecond);
  return socket;
}

}  // namespace tracer::sessiond
