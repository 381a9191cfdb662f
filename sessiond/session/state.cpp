#include "sessiond/session/state.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>

#include "lib/base/log.h"
#include "lib/base/time.h"
#include "lib/base/unix_socket.h"
#include "sessiond/session/unlocked.h"

namespace tracer::sessiond {

namespace {

// One user must not take all of the system daemon's descriptors.
size_t most_connections_of(uint32_t uid) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return uid == geteuid() ? SIZE_MAX : std::min<size_t>(4096, limit.rlim_cur / 4);
}

}  // namespace

State::State() : poller(epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller) fail_errno("cannot create an epoll");
}

void State::add_application(Fd socket) {
  const uint32_t uid = peer_credentials(socket.get()).uid;
  if (connections_[uid] >= most_connections_of(uid)) return;
  const uint64_t number = next_application_number_++;
  epoll_event watch{EPOLLIN, {.u64 = number}};
  if (epoll_ctl(poller.get(), EPOLL_CTL_ADD, socket.get(), &watch) != 0) return;
  applications.try_emplace(number, std::move(socket), number);
  ++connections_[uid];
  attend(number);
}

size_t State::registered_applications() const {
  return std::ranges::count_if(applications,
                               [](const auto& entry) { return entry.second.is_registered(); });
}

size_t State::listed_sessions() const {
  return std::ranges::count(sessions, false, &Session::is_trigger);
}

void State::remove(Application& application) {
  for (Session& session : sessions) session.forget(application);
  epoll_ctl(poller.get(), EPOLL_CTL_DEL, application.fd(), nullptr);
  awaiting_room_.erase(application.number);
  --connections_[application.peer.uid];
  applications.erase(uint64_t{application.number});
  needs_ticks = true;
  application_changed.notify_all();
}

void State::tick() {
  needs_ticks = false;
  for (auto next = applications.begin(); next != applications.end();) {
    Application& application = next++->second;
    needs_ticks |= application.is_in_mid_message();
    if (application.has_stalled()) remove(application);
  }
  for (Session& session : sessions) {
    try {
      needs_ticks |= session.tick();
    } catch (const Error& error) {
      log("cannot give up the rings of a process that has ended: {}", error.what());
    }
  }
}

void State::dump_applications(Lock& lock, const Session& session) {
  std::vector<uint64_t> awaited;
  for (auto& [number, application] : applications) {
    if (!session.records(application)) continue;
    if (application.unanswered_dumps() == 0) awaited.push_back(number);
    application.ask_for_state_dump();
    flush(application);
  }
  application_changed.wait_for(lock, std::chrono::seconds(1), [&] {
    return std::ranges::all_of(awaited, [this](uint64_t number) {
      const auto found = applications.find(number);
      return found == applications.end() || found->second.unanswered_dumps() == 0;
    });
  });
}

void State::attend(uint64_t application_number) {
  const auto found = applications.find(application_number);
  if (found == applications.end()) return;
  Application& application = found->second;
  if (!application.receive(schemas)) return remove(application);
  needs_ticks |= application.is_in_mid_message();
  if (application.wants_sync()) {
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
  // It may be far into its life: after a fork, or when the daemon is new.
  if (!std::exchange(application.has_been_served, true) &&
      std::ranges::any_of(sessions,
                          [&](const Session& session) { return session.records(application); })) {
    application.ask_for_state_dump();
  }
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
