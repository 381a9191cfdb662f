#include "sessiond/session/rotation_scheduler.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "lib/base/file.h"
#include "lib/base/time.h"
#include "sessiond/session/state.h"

namespace tracer::sessiond {

RotationScheduler::~RotationScheduler() {
  ending_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void RotationScheduler::start() {
  if (thread_.joinable()) return;
  alarm_ = create_eventfd();
  thread_ = std::thread([this] { run(); });
}

void RotationScheduler::wake() const {
  if (alarm_) eventfd_write(alarm_.get(), 1);
}

void RotationScheduler::run() {
  pthread_setname_np(pthread_self(), "tracer-rotate");
  while (!ending_) {
    const uint64_t wait = rotate_those_due();
    pollfd watched{alarm_.get(), POLLIN, 0};
    const timespec timeout = to_timespec(wait);
    ppoll(&watched, 1, wait == UINT64_MAX ? nullptr : &timeout, nullptr);
    eventfd_t ignored = 0;
    eventfd_read(alarm_.get(), &ignored);
  }
}

uint64_t RotationScheduler::rotate_those_due() {
  const std::lock_guard as_a_command(state_.command_mutex);
  const std::lock_guard working(working_);
  State::Lock lock(state_.mutex);
  uint64_t wait = UINT64_MAX;
  bool has_rotated = false;
  for (Session& session : state_.sessions) {
    try {
      const uint64_t left = session.time_to_rotation(alarm_);
      wait = std::min(wait, left);
      if (left != 0) continue;
      has_rotated = true;
      const command::Archive chunk = session.rotate(lock, state_.applications);
      state_.dump_applications(lock, session);
      state_.announce(lock, session, chunk);
    } catch (const std::exception& error) {
      has_rotated = true;
      session.postpone_rotation(error.what());
    }
  }
  // That took time, so all are looked at again, after waiting commands have had their chance.
  return has_rotated ? millisecond : wait;
}

}  // namespace tracer::sessiond
