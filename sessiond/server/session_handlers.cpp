#include "sessiond/server/session_handlers.h"

#include "lib/protocol/commands_json.h"

namespace tracer::sessiond {
namespace {

template <typename Request>
void handle_change(Connection::Handlers& handlers, SessionCommands& commands) {
  Connection::handle<Request>(handlers,
                              [&](const Request& request) { return commands.change(request); });
}

template <typename Request, typename Reply>
void handle_named(Connection::Handlers& handlers, SessionCommands& commands,
                  Reply (SessionCommands::*method)(const std::string&)) {
  Connection::handle<Request>(handlers, [&commands, method](const Request& request) {
    return (commands.*method)(request.session);
  });
}

template <typename Request, typename Reply>
void handle_whole(Connection::Handlers& handlers, SessionCommands& commands,
                  Reply (SessionCommands::*method)(const Request&)) {
  Connection::handle<Request>(handlers, [&commands, method](const Request& request) {
    return (commands.*method)(request);
  });
}

}  // namespace

Connection::Handlers session_handlers(SessionCommands& commands) {
  Connection::Handlers handlers;
  handle_change<command::EnableChannel>(handlers, commands);
  handle_change<command::DisableChannel>(handlers, commands);
  handle_change<command::EnableRules>(handlers, commands);
  handle_change<command::DisableRules>(handlers, commands);
  handle_change<command::AddContext>(handlers, commands);
  handle_change<command::Track>(handlers, commands);
  handle_named<command::Start>(handlers, commands, &SessionCommands::start);
  handle_named<command::Stop, SessionStatus>(handlers, commands, &SessionCommands::stop);
  handle_named<command::Flush, SessionStatus>(handlers, commands, &SessionCommands::flush);
  handle_named<command::Destroy>(handlers, commands, &SessionCommands::destroy);
  handle_named<command::SetSession>(handlers, commands, &SessionCommands::set_current);
  handle_named<command::Status>(handlers, commands, &SessionCommands::status);
  handle_named<command::Rotate>(handlers, commands, &SessionCommands::rotate);
  handle_named<command::Clear>(handlers, commands, &SessionCommands::clear);
  handle_whole(handlers, commands, &SessionCommands::snapshot);
  handle_whole(handlers, commands, &SessionCommands::set_snapshot_output);
  handle_whole(handlers, commands, &SessionCommands::schedule_rotation);
  handle_whole(handlers, commands, &SessionCommands::set_variables);
  Connection::handle<command::ListSessions>(
      handlers, [&](const command::ListSessions& /*request*/) { return commands.list(); });
  Connection::handle<command::ListApplications>(
      handlers,
      [&](const command::ListApplications& /*request*/) { return commands.list_applications(); });
  Connection::handle<command::ListKernelEvents>(handlers, SessionCommands::list_kernel_events);
  return handlers;
}

}  // namespace tracer::sessiond
