#include "sessiond/apps/application_server.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <csignal>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/unix_socket.h"
#include "sessiond/common/host.h"

namespace tracer::sessiond {
namespace {

constexpr uint64_t listener_key = 1;  // the other keys are the numbers of applications
constexpr uint64_t first_application_number = 100;

// One user must not take all of the system daemon's descriptors.
size_t max_connections_of(uint32_t uid) {
  if (uid == geteuid()) return SIZE_MAX;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return geteuid() == 0 ? std::min<size_t>(4096, limit.rlim_cur / 4) : 0;
}

void bind_variables(const ApplicationServer::Subscriber& session, const Application& application,
                    Plan& plan) {
  if (!session.variables || application.variables.empty() ||
      !session.variables->may_write(application.peer.uid) ||
      !session.processes.contains(application.peer.pid))
    return;
  const auto names = session.variables->names();
  for (size_t word = 0; word < names->size(); ++word) {
    const auto set = application.variables.find((*names)[word]);
    if (set == application.variables.end() || set->first.empty()) continue;
    for (const Variables::Access& page : session.variables->for_writers())
      plan.bindings[set->second].push_back({0, word, 0, plan.share(page)});
  }
}

}  // namespace

ApplicationServer::ApplicationServer()
    : next_number_(first_application_number), thread_([this] { run(); }) {}

ApplicationServer::~ApplicationServer() {
  loop_.post([this] { is_ending_ = true; });
  thread_.join();
}

void ApplicationServer::listen(Fd listener) {
  loop_.call([&] {
    listener_ = std::move(listener);
    if (!loop_.watch(listener_.get(), EPOLLIN, listener_key))
      fail_errno("cannot watch for applications");
  });
}

void ApplicationServer::run() {
  pthread_setname_np(pthread_self(), "tracer-apps");
  for (uint64_t next_tick = never; !is_ending_;) {
    if (needs_ticks_) next_tick = std::min(next_tick, monotonic_ns() + second);
    loop_.turn(premature_.empty() ? next_tick : monotonic_ns() + millisecond,
               [this](uint64_t key) { return key == listener_key ? accept() : attend(key); });
    for (const uint64_t number : std::exchange(premature_, {})) serve(applications_.at(number));
    if (monotonic_ns() >= next_tick) {
      tick();
      next_tick = never;
    }
    waits_.remove_if([this](Wait* wait) {
      std::erase_if(wait->awaited, [&](uint64_t number) { return has_answered(*wait, number); });
      if (wait->awaited.empty()) wait->done.set_value();
      return wait->awaited.empty();
    });
  }
}

void ApplicationServer::accept() {
  Fd socket = acceptor_.accept(listener_.get());
  if (!socket) return;
  const ucred peer = peer_credentials(socket.get());
  const uint32_t uid = peer.uid;
  if (is_among_last_descriptors(socket)) return refuse(peer, out_of_descriptors());
  if (const size_t limit = max_connections_of(uid); connections_[uid] >= limit)
    return refuse(peer,
                  fmt::format("the daemon serves at most {} processes of user {}", limit, uid));
  if (!loop_.watch(socket.get(), EPOLLIN, next_number_))
    return refuse(peer, SystemError("the daemon cannot watch its connection", errno).what());
  refused_.erase(peer.pid);
  const uint64_t number = next_number_++;
  applications_.try_emplace(number, std::move(socket), number);
  ++connections_[uid];
  attend(number);
}

void ApplicationServer::refuse(const ucred& peer, std::string reason) {
  const std::string name = read_file(fmt::format("/proc/{}/comm", peer.pid)).value_or("a process");
  const Refusal& refusal = refused_[peer.pid] = {
      peer, label_of(name.substr(0, name.find('\n')), peer.pid), std::move(reason), monotonic_ns()};
  needs_ticks_ = true;
  for (const auto& [number, session] : subscribers_) {
    if (session.recording) session.recording->note_refusal(refusal);
  }
}

void ApplicationServer::attend(uint64_t number) {
  const auto found = applications_.find(number);
  if (found == applications_.end()) return;
  Application& application = found->second;
  if (!application.receive(schemas_)) return remove(application);
  needs_ticks_ |= application.is_in_mid_message();
  if (application.wants_sync()) return serve(application);
  flush(application);
  describe(application);
}

void ApplicationServer::serve(Application& application) {
  if (!application.is_registered()) return;
  Plan plan;
  for (const auto& [number, session] : subscribers_) {
    if (session.recording) session.recording->extend_plan(application, plan);
    bind_variables(session, application, plan);
  }
  if (plan.is_premature) {
    premature_.insert(application.number);
    return;
  }
  if (plan.is_provisional) provisional_.insert(application.number);
  needs_ticks_ |= plan.is_provisional;
  application.follow(std::move(plan));
  // It may be far into its life: after a fork, or when the daemon is new.
  if (!std::exchange(application.has_been_served, true) &&
      std::ranges::any_of(subscribers_, [&](const auto& entry) {
        return entry.second.recording && entry.second.recording->records(application);
      })) {
    application.ask_for_state_dump();
  }
  if (application.wants_sync()) application.answer_sync();
  // The program is waiting for this, and not for what follows.
  flush(application);
  describe(application);
}

void ApplicationServer::flush(Application& application) {
  application.flush();
  const bool changed = application.has_unsent() ? awaiting_room_.insert(application.number).second
                                                : awaiting_room_.erase(application.number) != 0;
  if (changed)
    loop_.watch(application.fd(), application.has_unsent() ? EPOLLIN | EPOLLOUT : EPOLLIN,
                application.number);
}

void ApplicationServer::describe(Application& application) {
  if (!application.is_registered()) return;
  for (const auto& [number, session] : subscribers_) {
    try {
      if (session.recording) session.recording->describe(application);
    } catch (const Error& error) {
      log("cannot record the libraries of {}: {}", application.label(), error.what());
    }
  }
  application.has_run_unrecorded = false;
}

void ApplicationServer::remove(Application& application) {
  if (!application.breach.empty()) refuse(application.peer, application.breach);
  for (const auto& [number, session] : subscribers_) {
    if (session.recording) session.recording->forget(application);
  }
  loop_.forget(application.fd());
  for (auto* numbers : {&awaiting_room_, &premature_, &provisional_})
    numbers->erase(application.number);
  --connections_[application.peer.uid];
  applications_.erase(uint64_t{application.number});
  needs_ticks_ = true;
}

// Drops stalled connections, and gives up the rings of processes that have ended.
void ApplicationServer::tick() {
  std::erase_if(refused_, [now = monotonic_ns()](const auto& entry) {
    return now - entry.second.time > 6 * second;
  });
  needs_ticks_ = !refused_.empty();
  for (auto next = applications_.begin(); next != applications_.end();) {
    Application& application = next++->second;
    needs_ticks_ |= application.is_in_mid_message();
    if (application.has_stalled()) remove(application);
  }
  for (const uint64_t number : std::exchange(provisional_, {})) serve(applications_.at(number));
  for (const auto& [number, session] : subscribers_) {
    try {
      needs_ticks_ |= session.recording && session.recording->tick();
    } catch (const Error& error) {
      log("cannot give up the rings of a process that has ended: {}", error.what());
    }
  }
}

void ApplicationServer::subscribe(uint64_t session,
                                  const std::shared_ptr<const Variables>& variables,
                                  const ProcessScope& processes) {
  loop_.post([=, this] { subscribers_[session] = {variables, processes}; });
}

void ApplicationServer::unsubscribe(uint64_t session) {
  loop_.call([&] {
    subscribers_.erase(session);
    for (auto& [number, application] : applications_) serve(application);
  });
}

void ApplicationServer::visit(
    uint64_t session,
    const std::function<void(std::unique_ptr<UserRecording>&, const ApplicationMap&)>& visit) {
  loop_.call([&] {
    const auto found = subscribers_.find(session);
    if (found != subscribers_.end()) visit(found->second.recording, applications_);
  });
}

bool ApplicationServer::has_answered(const Wait& wait, uint64_t number) const {
  const auto found = applications_.find(number);
  return found == applications_.end() ||
         (found->second.*wait.kind).answered >= wait.requests.at(number);
}

std::vector<std::string> ApplicationServer::ask_and_wait(
    Requests Application::*kind, uint64_t timeout_ns,
    const std::function<bool(Application&)>& ask) {
  Wait wait{kind};
  const Future<void> done = wait.done.get_future();
  loop_.call([&] {
    for (auto& [number, application] : applications_) {
      if (!application.is_registered() || !ask(application)) continue;
      flush(application);
      const Requests& requests = application.*kind;
      wait.requests[number] = requests.sent;
      // One that is still behind from an earlier command is not waited for.
      if (requests.answered >= requests.timed_out) wait.awaited.push_back(number);
    }
    if (!wait.requests.empty()) waits_.push_back(&wait);
  });
  if (wait.requests.empty()) return {};
  is_ready(done, timeout_ns);
  return loop_.call([&] {
    waits_.remove(&wait);
    std::vector<std::string> late;
    for (const auto& [number, request] : wait.requests) {
      if (has_answered(wait, number)) continue;
      Application& application = applications_.at(number);
      (application.*kind).timed_out = request;
      late.push_back(application.label());
    }
    return late;
  });
}

std::vector<std::string> ApplicationServer::update_applications(uint64_t timeout_ns) {
  const auto serve_all = [this] {
    for (auto& [number, application] : applications_) serve(application);
    for (const auto& [number, session] : subscribers_) {
      for (const auto& [pid, refusal] : refused_) {
        if (session.recording && kill(pid, 0) == 0) session.recording->note_refusal(refusal);
      }
    }
    return premature_.empty();
  };
  // A barrier must follow the plan, so premature ones are waited for. That is a short time.
  const uint64_t deadline = monotonic_ns() + timeout_ns;
  for (bool is_sent = loop_.call(serve_all); !is_sent && monotonic_ns() < deadline;
       is_sent = loop_.call([this] { return premature_.empty(); }))
    sleep_ns(millisecond);
  return ask_and_wait(&Application::barriers, timeout_ns, [](Application& application) {
    application.send_barrier();
    return true;
  });
}

void ApplicationServer::dump_state(uint64_t session) {
  ask_and_wait(&Application::state_dumps, second, [&](Application& application) {
    const auto& recording = subscribers_.at(session).recording;
    if (!recording || !recording->records(application)) return false;
    application.ask_for_state_dump();
    return true;
  });
}

size_t ApplicationServer::registered_count() {
  return loop_.call([this] {
    return std::ranges::count_if(applications_,
                                 [](const auto& entry) { return entry.second.is_registered(); });
  });
}

command::Applications ApplicationServer::list() {
  return loop_.call([this] {
    command::Applications reply;
    for (const auto& [number, application] : applications_) {
      if (!application.is_registered()) continue;
      ApplicationInfo info{application.peer.pid, application.peer.uid, application.name, {}};
      for (const Schema* event : application.events) {
        if (event != nullptr) info.events.push_back(event->info());
      }
      std::ranges::sort(info.events, {}, &EventInfo::name);
      reply.applications.push_back(std::move(info));
    }
    return reply;
  });
}

}  // namespace tracer::sessiond
