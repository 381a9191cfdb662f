#include "sessiond/triggers/engine.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "lib/base/file.h"
#include "lib/base/trace_clock.h"

namespace tracer::sessiond::triggers {
namespace {

constexpr uint64_t buffer_poll_period = 100 * millisecond;

void add_to_poller(const Fd& poller, int fd) {
  epoll_event event{EPOLLIN, {.fd = fd}};
  if (epoll_ctl(poller.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    fail_errno("cannot watch for a trigger's events");
  }
}

}  // namespace

Engine::Engine(State& state)
    : state_(state), poller_(epoll_create1(EPOLL_CLOEXEC)), bell_(create_eventfd()) {
  add_to_poller(poller_, bell_.get());
  const State::Lock lock(state_.mutex);
  state_.rotation_ended = std::bind_front(&Engine::on_rotation, this);
}

Engine::~Engine() {
  {
    const std::lock_guard one_at_a_time(state_.command_mutex);
    clear();
    const State::Lock state_lock(state_.mutex);
    state_.rotation_ended = nullptr;
    const Lock lock(mutex_);
    ending_ = true;
  }
  wake_watcher();
  work_changed_.notify_all();
  if (watcher_.joinable()) watcher_.join();
  if (executor_.joinable()) executor_.join();
}

void Engine::add(const TriggerSpec& spec, const Credentials& owner,
                 std::unique_ptr<EventWatch> events) {
  if (!watcher_.joinable()) watcher_ = std::thread([this] { watch(); });
  if (!executor_.joinable()) executor_ = std::thread([this] { execute_actions(); });
  const Lock lock(mutex_);
  if (events) add_to_poller(poller_, events->fd());
  entries_.push_back({owner, Trigger(spec, owner.uid, listeners_), std::move(events)});
  work_changed_.notify_all();
}

void Engine::remove(uint32_t owner, const std::string& name) {
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& known) {
    return known.owner.uid == owner && known.trigger.name() == name;
  });
  if (entry == entries_.end()) return;
  catch_up(*entry);
  withdraw(entry);
}

void Engine::clear() {
  while (!entries_.empty()) withdraw(entries_.begin());
}

void Engine::withdraw(std::list<Entry>::iterator entry) {
  std::list<Entry> removed;  // destroyed after the lock is let go
  const Lock lock(mutex_);
  entry->trigger.release_held(never);
  if (entry->events) epoll_ctl(poller_.get(), EPOLL_CTL_DEL, entry->events->fd(), nullptr);
  removed.splice(removed.end(), entries_, entry);
}

void Engine::catch_up(Entry& entry) {
  if (!entry.events) return;
  entry.events->flush();
  const Lock lock(mutex_);
  receive(entry);
  wake_watcher();
}

std::vector<TriggerStatus> Engine::statuses(uint32_t viewer) {
  std::vector<TriggerStatus> statuses;
  for (Entry& entry : entries_) {
    if (viewer != 0 && viewer != entry.owner.uid) continue;
    catch_up(entry);
    Lock lock(mutex_);
    TriggerStatus& status = statuses.emplace_back(entry.trigger.status());
    if (entry.events) status.warnings = entry.events->capture_problems();
    lock.unlock();
    if (entry.events) entry.events->report(status);
    SessionCommands sessions(state_, entry.owner, 0);
    const std::string obstacle = obstacle_to(status.condition, sessions);
    if (!obstacle.empty()) status.warnings.push_back(obstacle);
  }
  return statuses;
}

std::vector<std::string> Engine::names(const std::function<bool(uint32_t)>& by_owner) const {
  const Lock lock(mutex_);
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (by_owner(entry.owner.uid)) names.push_back(entry.trigger.name());
  }
  return names;
}

void Engine::wake_watcher() const { eventfd_write(bell_.get(), 1); }

void Engine::receive(Entry& entry) {
  entry.events->receive([&](const Matches& matches) { fire(entry, matches); });
}

void Engine::fire(Entry& entry, const Matches& matches) {
  const uint64_t before = entry.trigger.ready_at();
  entry.trigger.fire(matches, trace_time());
  if (entry.trigger.ready_at() != before) work_changed_.notify_all();
}

// The watcher must hear of a notification that was held back.
void Engine::fire_once(Entry& entry, const Match& match) {
  fire(entry, {1, [&](uint64_t /*index*/) { return match; }});
  wake_watcher();
}

void Engine::on_rotation(const std::string& session, uint32_t owner, const std::string& path) {
  const Match match{trace_time(), fmt::format(R"("session":{},"path":{})", json_string(session),
                                              json_string(path))};
  const Lock lock(mutex_);
  for (Entry& entry : entries_) {
    const ConditionSpec& condition = entry.trigger.condition();
    if (condition.kind == ConditionKind::rotation_end && condition.session == session &&
        (entry.owner.uid == 0 || entry.owner.uid == owner)) {
      fire_once(entry, match);
    }
  }
}

void Engine::watch() {
  pthread_setname_np(pthread_self(), "tracer-triggers");
  for (int timeout_ms = -1;;) {
    // One source at a time, so that the lock is let go in between. epoll takes them in turn.
    epoll_event ready{0, {.fd = -1}};
    epoll_wait(poller_.get(), &ready, 1, timeout_ms);
    eventfd_t unused = 0;
    if (ready.data.fd == bell_.get()) eventfd_read(bell_.get(), &unused);
    const Lock lock(mutex_);
    if (ending_) return;
    const uint64_t now = trace_time();
    uint64_t next = never;
    for (Entry& entry : entries_) {
      if (entry.events && entry.events->fd() == ready.data.fd) receive(entry);
      next = std::min(next, entry.trigger.release_held(now));
    }
    timeout_ms = next == never ? -1 : static_cast<int>((next - now) / millisecond + 1);
  }
}

uint64_t Engine::next_work() const {
  uint64_t next = never;
  for (const Entry& entry : entries_) {
    next = std::min(next, entry.trigger.ready_at());
    if (entry.trigger.condition().kind == ConditionKind::buffer_usage) {
      next = std::min(next, poll_at_);
    }
  }
  return next;
}

void Engine::execute_actions() {
  pthread_setname_np(pthread_self(), "tracer-actions");
  for (Lock lock(mutex_); !ending_;) {
    const uint64_t now = trace_time();
    if (const uint64_t next = next_work(); next == never) {
      work_changed_.wait(lock);
    } else if (next > now) {
      work_changed_.wait_for(lock, std::chrono::nanoseconds(next - now));
    } else {
      lock.unlock();
      {
        const std::lock_guard one_at_a_time(state_.command_mutex);
        poll_buffers();
        execute_next();
      }
      sleep_ns(millisecond);  // the command lock is not fair to those who wait for it
      lock.lock();
    }
  }
}

void Engine::poll_buffers() {
  if (trace_time() < poll_at_) return;
  for (Entry& entry : entries_) {
    if (entry.trigger.condition().kind != ConditionKind::buffer_usage) continue;
    SessionCommands sessions(state_, entry.owner, 0);
    if (const auto match = entry.usage.poll(entry.trigger.condition(), sessions)) {
      const Lock lock(mutex_);
      fire_once(entry, *match);
    }
  }
  poll_at_ = trace_time() + buffer_poll_period;
}

void Engine::execute_next() {
  Lock lock(mutex_);
  const auto entry = std::ranges::min_element(
      entries_, {}, [](const Entry& known) { return known.trigger.ready_at(); });
  if (entry == entries_.end() || entry->trigger.ready_at() > trace_time()) return;
  const ActionSpec action = entry->trigger.begin_action();
  lock.unlock();
  SessionCommands sessions(state_, entry->owner, 0);
  const Outcome outcome = execute(action, sessions);
  lock.lock();
  entry->trigger.end_action(outcome, trace_time());
}

}  // namespace tracer::sessiond::triggers
