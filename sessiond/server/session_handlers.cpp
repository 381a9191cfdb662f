#include "sessiond/server/session_handlers.h"

#include "lib/protocol/commands_json.h"
#include "sessiond/kernel/catalog/selection.h"

namespace tracer::sessiond {
namespace {

struct Router {
  SessionRegistry& sessions;
  const Credentials& user;
  Connection::Handlers handlers = {};

  // `action` takes the session that the request names, and the request if it needs it.
  template <typename Request, typename Action>
  void on(Action action) {
    Connection::handle<Request>(
        handlers, [&all = sessions, uid = user.uid, action](const Request& request) {
          const std::shared_ptr<Session> session = all.find(request.session, uid);
          if constexpr (std::is_invocable_v<Action, Session&, const Request&>) {
            return std::invoke(action, *session, request);
          } else {
            return std::invoke(action, *session);
          }
        });
  }

  template <typename Request>
  void on_change() {
    on<Request>([](Session& session, const Request& request) {
      return session.change(
          [request](Config& config, Notes& notes) { config.apply(request, notes); });
    });
  }
};

}  // namespace

Connection::Handlers session_handlers(SessionRegistry& sessions, const Credentials& user) {
  Router router{sessions, user};
  router.on_change<command::EnableChannel>();
  router.on_change<command::DisableChannel>();
  router.on_change<command::DisableRules>();
  router.on_change<command::AddContext>();
  router.on_change<command::Track>();
  router.on<command::EnableRules>(&Session::enable);
  router.on<command::EnableAggregates>(&Session::enable);
  router.on<command::Stats>(&Session::stats);
  router.on<command::SetVariables>(&Session::set_variables);
  router.on<command::Start>([](Session& session) { return session.start(); });
  router.on<command::Stop>(&Session::stop);
  router.on<command::Flush>(&Session::flush);
  router.on<command::Status>([](Session& session) { return session.status(); });
  router.on<command::Rotate>(&Session::rotate);
  router.on<command::ScheduleRotation>(&Session::schedule_rotation);
  router.on<command::Clear>(&Session::clear);
  router.on<command::Regenerate>(&Session::regenerate);
  router.on<command::Snapshot>([&](Session& session, const command::Snapshot& request) {
    return session.snapshot(request, user);
  });
  router.on<command::SetSnapshotOutput>(
      [](Session& session, const command::SetSnapshotOutput& request) {
        return session.set_snapshot_output(request.output);
      });
  router.on<command::Destroy>(
      [&](Session& session) { return sessions.destroy(session.shared_from_this()); });

  Connection::Handlers& handlers = router.handlers;
  Connection::handle<command::SetSession>(handlers, [&](const command::SetSession& request) {
    return sessions.set_current(request.session, user.uid);
  });
  Connection::handle<command::ListSessions>(
      handlers, [&](const command::ListSessions& /*request*/) { return sessions.list(user.uid); });
  Connection::handle<command::ListApplications>(handlers,
                                                [&](const command::ListApplications& /*request*/) {
                                                  return sessions.services.applications.list();
                                                });
  Connection::handle<command::ListKernelEvents>(
      handlers, [](const command::ListKernelEvents& request) {
        return command::KernelEvents{kernel::list_events(kernel::Catalog(), request.syscalls)};
      });
  return std::move(handlers);
}

}  // namespace tracer::sessiond
