#include "sessiond/triggers/listeners.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/base/unix_socket.h"

namespace tracer::sessiond::triggers {
namespace {

constexpr size_t max_listeners = 64;
constexpr size_t listener_backlog = mebibyte;

}  // namespace

Listener::Listener(uint32_t uid, std::vector<std::string> names)
    : uid_(uid), names_(std::move(names)), arrival_(create_eventfd()) {
  std::ranges::sort(names_);
}

bool Listener::hears(uint32_t owner, const std::string& trigger) const {
  return (uid_ == 0 || uid_ == owner) &&
         (names_.empty() || std::ranges::binary_search(names_, trigger));
}

bool Listener::offer(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (queued_.size() >= listener_backlog) {
    ++dropped_;
    return false;
  }
  if (queued_.empty()) eventfd_write(arrival_.get(), 1);
  queued_ += line;
  return true;
}

std::string Listener::take() {
  const std::lock_guard lock(mutex_);
  eventfd_t unused = 0;
  eventfd_read(arrival_.get(), &unused);
  if (dropped_ != 0) queued_ += fmt::format("{}\n", std::exchange(dropped_, 0));
  return std::exchange(queued_, {});
}

void Listener::stream_to(int socket) {
  std::string lines;
  std::string_view unsent;
  for (;;) {
    if (unsent.empty()) unsent = lines = take();
    std::array<pollfd, 2> watched{
        {{socket, POLLIN, 0},
         unsent.empty() ? pollfd{arrival_.get(), POLLIN, 0} : pollfd{socket, POLLOUT, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;
    if (unsent.empty()) continue;
    const ssize_t sent = send_some(socket, unsent.data(), unsent.size());
    if (sent < 0 && errno != EAGAIN) return;
    unsent.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::shared_ptr<Listener> Listeners::subscribe(uint32_t uid, std::vector<std::string> names) {
  auto listener = std::make_shared<Listener>(uid, std::move(names));
  const std::lock_guard lock(mutex_);
  listeners_.remove_if([](const auto& known) { return known.expired(); });
  if (listeners_.size() == max_listeners) fail("a daemon has at most {} listeners", max_listeners);
  listeners_.emplace_back(listener);
  return listener;
}

uint64_t Listeners::publish(uint32_t owner, const std::string& trigger, const std::string& line) {
  const std::lock_guard lock(mutex_);
  uint64_t drops = 0;
  for (const auto& known : listeners_) {
    const std::shared_ptr<Listener> listener = known.lock();
    if (listener && listener->hears(owner, trigger) && !listener->offer(line)) ++drops;
  }
  return drops;
}

}  // namespace tracer::sessiond::triggers
