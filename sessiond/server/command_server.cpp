#include "sessiond/server/command_server.h"

#include <sys/eventfd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/time.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/commands_json.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/triggers_json.h"
#include "sessiond/server/run_folder.h"
#include "sessiond/server/session_handlers.h"
#include "sessiond/triggers/trigger_commands.h"

namespace tracer::sessiond {
namespace {

constexpr ptrdiff_t most_clients = 512;
constexpr size_t largest_request = 4 * mebibyte;
constexpr uint64_t client_patience = 10 * second;

void handle_triggers(Connection::Handlers& handlers, triggers::TriggerCommands& commands,
                     const std::function<void()>& on_added) {
  Connection::handle<command::AddTrigger>(
      handlers, [&commands, on_added](const command::AddTrigger& request) {
        command::TriggerDone done = commands.add(request);
        on_added();
        return done;
      });
  Connection::handle<command::RemoveTrigger>(
      handlers, [&](const command::RemoveTrigger& request) { return commands.remove(request); });
  Connection::handle<command::ListTriggers>(
      handlers, [&](const command::ListTriggers& /*request*/) { return commands.list(); });
  Connection::handle<command::Listen>(
      handlers, [&](const command::Listen& request) { return commands.listen(request); });
}

}  // namespace

CommandServer::CommandServer(State& state, bool transient)
    : state_(state), triggers_(state), exit_event_(create_eventfd()), transient_(transient) {}

CommandServer::~CommandServer() {
  {
    const State::Lock lock(state_.mutex);
    exiting_ = true;
    // Nobody reads from applications any more, so nobody must wait for them.
    state_.applications.clear();
    state_.application_changed.notify_all();
    for (const Client& client : clients_) shutdown(client.socket.get(), SHUT_RD);
  }
  for (Client& client : clients_) client.thread.join();
  const std::lock_guard one_at_a_time(state_.command_mutex);
  destroy_everything();
}

void CommandServer::destroy_everything() {
  triggers_.clear();
  try {
    SessionCommands commands(state_, {}, 0);
    for (const SessionStatus& session : commands.list().sessions) commands.destroy(session.name);
  } catch (const std::exception& error) {
    log("cannot finish the sessions: {}", error.what());
  }
}

void CommandServer::add_client(Fd socket) {
  const State::Lock lock(state_.mutex);
  clients_.remove_if([](Client& client) {
    if (!client.connected) client.thread.join();
    return !client.thread.joinable();
  });
  // For each user, so that none can lock another out.
  const uint32_t uid = peer_credentials(socket.get()).uid;
  if (exiting_ || std::ranges::count(clients_, uid, &Client::uid) >= most_clients) return;
  Client& client = clients_.emplace_back();
  client.socket = std::move(socket);
  client.uid = uid;
  try {
    client.thread = std::thread([this, &client] { serve(client); });
  } catch (const std::system_error& error) {
    clients_.pop_back();
    log("cannot serve a client: {}", error.what());
  }
}

void CommandServer::serve(Client& client) {
  const Credentials user = Credentials::of_peer(client.socket.get());
  SessionCommands commands(state_, user, peer_credentials(client.socket.get()).pid);
  Connection::Handlers handlers = session_handlers(commands);
  bool has_tied_session = false;
  Connection::handle<command::Create>(handlers, [&](const command::Create& request) {
    SessionStatus status = commands.create(request);
    const State::Lock lock(state_.mutex);
    has_tied_session |= request.for_descendants;
    transient_ &= request.for_descendants;
    return status;
  });
  Connection::handle<command::DaemonControl>(
      handlers, [&](const command::DaemonControl& request) { return control(request, user); });
  triggers::TriggerCommands triggers(state_, triggers_, user);
  handle_triggers(handlers, triggers, [this] {
    const State::Lock lock(state_.mutex);
    transient_ = false;
  });

  bool has_asked = false;
  for (auto& [id, handler] : handlers) {
    handler = [&, waits = id != command::Listen::id, inner = std::move(handler)](
                  const nlohmann::json& body, auto& descriptors) {
      if (!may_command(user)) fail("this daemon takes commands only from {}", who_may_command());
      has_asked = true;
      std::unique_lock one_at_a_time(state_.command_mutex, std::defer_lock);
      if (waits) one_at_a_time.lock();
      return inner(body, descriptors);
    };
  }
  try {
    Connection connection(duplicate(client.socket.get()), "a client", client_patience);
    while (triggers.listener() == nullptr) connection.serve_one(handlers, largest_request);
    triggers.listener()->stream_to(client.socket.get());
    shutdown(client.socket.get(), SHUT_RDWR);
  } catch (const std::exception&) {
    shutdown(client.socket.get(), SHUT_RDWR);
  }
  try {
    if (has_tied_session) {
      const std::lock_guard one_at_a_time(state_.command_mutex);
      commands.destroy_tied();
    }
  } catch (const std::exception& error) {
    log("cannot finish a recording: {}", error.what());
  }
  const State::Lock lock(state_.mutex);
  client.connected = false;
  if (has_asked) begin_exit_if_unused(0);
}

command::Daemon CommandServer::control(const command::DaemonControl& request,
                                       const Credentials& user) {
  using Action = command::DaemonControl::Action;
  if (request.action == Action::stop) {
    if (user.uid != geteuid()) fail("only root may stop the system's daemon");
    destroy_everything();
  }
  const State::Lock lock(state_.mutex);
  if (request.action == Action::keep) transient_ = false;
  if (request.action == Action::stop) begin_exit();
  if (request.action == Action::release) begin_exit_if_unused(1);
  return {getpid(),
          state_.consumer.pid(),
          TRACER_VERSION,
          state_.listed_sessions(),
          state_.registered_applications(),
          exiting_};
}

void CommandServer::exit_if_unused() {
  const State::Lock lock(state_.mutex);
  begin_exit_if_unused(0);
}

void CommandServer::begin_exit_if_unused(size_t own_clients) {
  const size_t connected =
      std::ranges::count_if(clients_, [](const Client& client) { return client.connected.load(); });
  if (transient_ && state_.sessions.empty() && connected <= own_clients) begin_exit();
}

void CommandServer::begin_exit() {
  exiting_ = true;
  eventfd_write(exit_event_.get(), 1);
}

}  // namespace tracer::sessiond
