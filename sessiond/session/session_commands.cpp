#include "sessiond/session/session_commands.h"

#include <malloc.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/time.h"
#include "sessiond/common/file_names.h"
#include "sessiond/kernel/catalog/selection.h"

namespace tracer::sessiond {
namespace {

constexpr size_t most_sessions = 1000;

// A stop does not depend on the applications, since the rings carry the flag. It waits for them
// only to hear of libraries that they have loaded.
constexpr uint64_t patience_for_rules = second;
constexpr uint64_t patience_for_stop = 200 * millisecond;

}  // namespace

SessionCommands::SessionCommands(State& state, Credentials user, pid_t pid)
    : state_(state), user_(std::move(user)), pid_(pid) {}

bool SessionCommands::may_see(const Session& session) const {
  return !session.is_trigger() && (user_.uid == 0 || session.owner() == user_.uid);
}

bool SessionCommands::is_taken(const std::string& name) const {
  return std::ranges::find(state_.sessions, name, &Session::name) != state_.sessions.end();
}

Session& SessionCommands::find(const std::string& name) {
  const std::string& wanted = name.empty() ? state_.current_session[user_.uid] : name;
  std::vector<std::string> known;
  for (Session& session : state_.sessions) {
    if (!may_see(session)) continue;
    if (session.name() == wanted) return session;
    known.push_back(session.name());
  }
  if (name.empty()) {
    fail("there is no current session; {}",
         known.empty() ? "make one with 'tracer create'" : "choose one with 'tracer set-session'");
  }
  fail("there is no session {}{}", in_quotes(name), suggest(name, known, "see 'tracer list'"));
}

SessionStatus SessionCommands::create(const command::Create& request) {
  const std::string date = date_for_name();
  TraceOrigin origin{request.name, user_, nullptr};
  State::Lock lock(state_.mutex);
  for (int attempt = 1; origin.session.empty(); ++attempt) {
    const std::string name =
        numbered((request.for_descendants ? "record-" : "auto-") + date, attempt);
    if (!is_taken(name)) origin.session = name;
  }
  check_name("session", origin.session);
  if (is_taken(origin.session)) {
    fail("session {} already exists; choose another name, or destroy it",
         in_quotes(origin.session));
  }
  if (state_.listed_sessions() >= most_sessions)
    fail("a daemon has at most {} sessions", most_sessions);
  if (request.for_descendants && pid_ == 0) {
    fail("the daemon runs outside this pid namespace's view; set TRACER_HOME to start another");
  }

  lock.unlock();
  origin.holds_rings = request.snapshot;
  const auto use = request.snapshot ? OutputFolder::Use::shared : OutputFolder::Use::exclusive;
  if (!request.no_output && !request.output.empty()) {
    origin.output = request.is_loaded ? first_free_folder(request.output, user_, use)
                                      : std::make_unique<OutputFolder>(request.output, user_, use);
  } else if (!request.no_output) {
    origin.output = first_free_folder(fmt::format("{}/{}{}", request.traces_folder, origin.session,
                                                  request.name.empty() ? "" : "-" + date),
                                      user_, use);
  }
  if (!request.shm_path.empty())
    origin.ring_folder = std::make_unique<RingFolder>(request.shm_path, origin.session, user_);
  lock.lock();
  const Session& session = state_.sessions.emplace_back(state_.consumer, std::move(origin),
                                                        request.for_descendants ? pid_ : 0,
                                                        static_cast<pid_t>(request.command_pid));
  std::string& current = state_.current_session[user_.uid];
  if (!request.for_descendants && (!request.is_loaded || current.empty())) current = session.name();
  return session.status();
}

void SessionCommands::put_in_force(State::Lock& lock, command::Done& done) {
  state_.scheduler.wake();  // the session may have begun to run, or got a second trace
  const std::vector<std::string> late = state_.serve_all(lock, patience_for_rules);
  if (late.empty()) return;
  done.notes.push_back(fmt::format(
      "{}{} did not answer, and will follow the change on running again", late.front(),
      late.size() == 1 ? "" : fmt::format(" and {}", counted(late.size() - 1, "other"))));
}

command::Done SessionCommands::start(const std::string& name) {
  State::Lock lock(state_.mutex);
  Session& session = find(name);
  command::Done done{session.name(), {}};
  if (session.is_active()) {
    done.changed = false;
    return done;
  }
  session.start(lock, done.notes);
  put_in_force(lock, done);
  state_.dump_applications(lock, session);
  if (std::ranges::all_of(session.settings().channels,
                          [](const Channel& channel) { return channel.rules.empty(); })) {
    done.notes.emplace_back("the session has no rule yet; add one with 'tracer enable'");
  }
  return done;
}

SessionStatus SessionCommands::stop(State::Lock& lock, Session& session) {
  if (session.is_active()) {
    if (session.settings().snapshot_mode) state_.dump_applications(lock, session);
    session.stop(lock);
    state_.serve_all(lock, patience_for_stop);
  }
  return flush(lock, session);
}

SessionStatus SessionCommands::flush(State::Lock& lock, const Session& session) {
  const std::vector<const TraceHandle*> traces = session.traces();
  lock.unlock();
  for (const TraceHandle* trace : traces) trace->flush();
  lock.lock();
  return session.status();
}

SessionStatus SessionCommands::flush(const std::string& name) {
  State::Lock lock(state_.mutex);
  return flush(lock, find(name));
}

SessionStatus SessionCommands::stop(const std::string& name) {
  State::Lock lock(state_.mutex);
  Session& session = find(name);
  SessionStatus status = stop(lock, session);
  if (!session.has_started()) {
    status.warnings.emplace_back("the session was never started; run 'tracer start' first");
  }
  return status;
}

SessionStatus SessionCommands::destroy(const std::string& name) {
  const auto paused = state_.scheduler.pause();
  State::Lock lock(state_.mutex);
  Session& session = find(name);
  const bool was_active = session.is_active();
  SessionStatus status = stop(lock, session);
  status.active = was_active;

  std::list<Session> removed;
  removed.splice(removed.end(), state_.sessions,
                 std::ranges::find(state_.sessions, status.name, &Session::name));
  std::erase_if(state_.current_session, [&](auto& entry) { return entry.second == status.name; });
  for (auto& [number, application] : state_.applications) state_.serve(application);
  lock.unlock();
  if (const auto last_chunk = session.close(status)) {
    lock.lock();
    state_.announce(lock, session, *last_chunk);
    lock.unlock();
  }
  return status;
}

void SessionCommands::destroy_tied() {
  std::vector<std::string> names;
  {
    const State::Lock lock(state_.mutex);
    for (const Session& session : state_.sessions) {
      if (pid_ != 0 && session.ancestor() == pid_) names.push_back(session.name());
    }
  }
  for (const std::string& name : names) destroy(name);
}

command::Done SessionCommands::set_current(const std::string& name) {
  const State::Lock lock(state_.mutex);
  return {state_.current_session[user_.uid] = find(name).name(), {}};
}

command::Done SessionCommands::set_variables(const command::SetVariables& request) {
  State::Lock lock(state_.mutex);
  Session& session = find(request.session);
  Variables& variables = *session.variables();
  const size_t known = variables.names().size();
  try {
    for (const VariableStatus& variable : request.values) variables.add(variable.name);
  } catch (const Error&) {
    variables.keep_first(known);
    throw;
  }
  for (const VariableStatus& variable : request.values)
    variables.set(variable.name, variable.value);
  for (const uint32_t writer : request.writers) variables.allow_writer(writer);
  command::Done done{session.name(), {}};
  if (variables.names().size() != known || !request.writers.empty()) put_in_force(lock, done);
  return done;
}

SessionStatus SessionCommands::status(const std::string& name) {
  const State::Lock lock(state_.mutex);
  return find(name).status();
}

command::Archive SessionCommands::snapshot(const command::Snapshot& request) {
  State::Lock lock(state_.mutex);
  Session& session = find(request.session);
  if (session.settings().snapshot_mode) state_.dump_applications(lock, session);
  command::Archive archive = session.snapshot(lock, state_.applications, request, user_);
  lock.unlock();
  malloc_trim(0);  // the state events took far more on their way than they keep
  return archive;
}

command::Done SessionCommands::set_snapshot_output(const command::SetSnapshotOutput& request) {
  State::Lock lock(state_.mutex);
  Session& session = find(request.session);
  session.set_snapshot_output(lock, request.output);
  return {session.name(), {}};
}

command::Archive SessionCommands::rotate(const std::string& session) {
  State::Lock lock(state_.mutex);
  Session& found = find(session);
  state_.scheduler.wake();  // the new chunk needs an alarm
  command::Archive chunk = found.rotate(lock, state_.applications);
  state_.dump_applications(lock, found);
  state_.announce(lock, found, chunk);
  return chunk;
}

command::Done SessionCommands::schedule_rotation(const command::ScheduleRotation& request) {
  State::Lock lock(state_.mutex);
  Session& session = find(request.session);
  state_.scheduler.start();
  state_.scheduler.wake();
  session.schedule_rotation(lock, request);
  return {session.name(), {}};
}

command::Done SessionCommands::clear(const std::string& name) {
  State::Lock lock(state_.mutex);
  Session& session = find(name);
  state_.scheduler.wake();
  session.clear(lock, state_.applications);
  state_.dump_applications(lock, session);
  return {session.name(), {}};
}

command::Sessions SessionCommands::list() {
  const State::Lock lock(state_.mutex);
  command::Sessions reply{{}, state_.current_session[user_.uid]};
  for (const Session& session : state_.sessions) {
    if (may_see(session)) reply.sessions.push_back(session.status());
  }
  return reply;
}

command::KernelEvents SessionCommands::list_kernel_events(
    const command::ListKernelEvents& request) {
  return {kernel::list_events(kernel::Catalog(), request.syscalls)};
}

command::Applications SessionCommands::list_applications() {
  const State::Lock lock(state_.mutex);
  command::Applications reply;
  for (const auto& [number, application] : state_.applications) {
    if (!application.is_registered()) continue;
    ApplicationInfo info{application.peer.pid, application.peer.uid, application.name, {}};
    for (const Schema* event : application.events) {
      if (event != nullptr) info.events.push_back(event->info());
    }
    std::ranges::sort(info.events, {}, &EventInfo::name);
    reply.applications.push_back(std::move(info));
  }
  return reply;
}

}  // namespace tracer::sessiond
