#include "sessiond/state.h"

#include <sys/epoll.h>

#include <algorithm>

#include "lib/base/log.h"
#include "sessiond/unlocked.h"

namespace tracer::sessiond {

State::State() : poller(epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller) fail_errno("cannot create an epoll");
}

void State::add_application(Fd socket) {
  const uint64_t number = next_application_number_++;
  epoll_event watch{EPOLLIN, {.u64 = number}};
  if (epoll_ctl(poller.get(), EPOLL_CTL_ADD, socket.get(), &watch) != 0) return;
  applications.try_emplace(number, std::move(socket), number);
  attend(number);
}

void State::attend(uint64_t application_number) {
  const auto found = applications.find(application_number);
  if (found == applications.end()) return;
  Application& application = found->second;
  if (!application.receive(schemas)) {
    for (Session& session : sessions) session.forget(application);
    epoll_ctl(poller.get(), EPOLL_CTL_DEL, application.fd(), nullptr);
    awaiting_room_.erase(application_number);
    applications.erase(found);
  } else if (application.wants_sync()) {
    serve(application);
  } else {
    flush(application);
    describe(application);
  }
  application_changed.notify_all();
}

void State::serve(Application& application) {
  if (!application.is_registered()) return;
  Plan plan;
  for (Session& session : sessions) session.extend_plan(application, plan);
  application.follow(std::move(plan));
  if (application.wants_sync()) application.answer_sync();
  // The program is waiting for this, and not for what follows.
  flush(application);
  describe(application);
}

void State::describe(const Application& application) {
  if (!application.is_registered()) return;
  try {
    for (Session& session : sessions) session.describe(application);
  } catch (const Error& error) {
    log("cannot record the libraries of {}: {}", application.label(), error.what());
  }
}

void State::announce(Lock& lock, const Session& session, const command::Archive& chunk) const {
  const auto listener = rotation_ended;
  const Unlocked unlocked(lock);
  if (listener) listener(chunk.session, session.owner(), chunk.path);
}

void State::flush(Application& application) {
  application.flush();
  const bool changed = application.has_unsent() ? awaiting_room_.insert(application.number).second
                                                : awaiting_room_.erase(application.number) != 0;
  if (!changed) return;
  epoll_event watch{application.has_unsent() ? EPOLLIN | EPOLLOUT : EPOLLIN,
                    {.u64 = application.number}};
  epoll_ctl(poller.get(), EPOLL_CTL_MOD, application.fd(), &watch);
}

std::vector<std::string> State::serve_all(Lock& lock, uint64_t patience_ns) {
  std::vector<uint64_t> asked;
  std::vector<uint64_t> awaited;
  for (auto& [number, application] : applications) {
    if (!application.is_registered()) continue;
    serve(application);
    asked.push_back(number);
    if (application.unanswered_barriers() == 0) awaited.push_back(number);
    application.send_barrier();
    flush(application);
  }
  const auto has_obeyed = [this](uint64_t number) {
    const auto found = applications.find(number);
    return found == applications.end() || found->second.unanswered_barriers() == 0;
  };
  application_changed.wait_for(lock, std::chrono::nanoseconds(patience_ns), [&] {
    std::erase_if(awaited, has_obeyed);
    return awaited.empty();
  });
  std::vector<std::string> late;
  for (const uint64_t number : asked) {
    if (!has_obeyed(number)) late.push_back(applications.at(number).label());
  }
  return late;
}

}  // namespace tracer::sessiond
