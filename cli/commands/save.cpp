#include <filesystem>
#include <vector>

#include "cli/client/client.h"
#include "cli/output/atomic_file.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "cli/saved_sessions/session_file.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/protocol/saved_sessions.h"

namespace tracer::cli {
namespace {

namespace fs = std::filesystem;

int save(const Arguments& arguments) {
  const std::string name = arguments.operand_unless_all();
  Client client = Client::for_session(name);
  const std::vector<SessionStatus> sessions = name.empty()
                                                  ? client.call(command::ListSessions{}).sessions
                                                  : std::vector{client.call(command::Status{name})};
  if (sessions.empty()) fail("there is no session to save");

  const fs::path folder = arguments.has("output-path") ? arguments.value("output-path")
                                                       : saved_sessions_folder(Instance::own());
  const auto path_of = [&](const SessionStatus& session) {
    return folder / (session.name + std::string(session_file_suffix));
  };
  std::error_code error;
  for (const SessionStatus& session : sessions) {
    if (arguments.has("force") || !fs::exists(fs::symlink_status(path_of(session), error)))
      continue;
    fail("{} exists; --force replaces it", in_quotes(path_of(session).native()));
  }
  fs::create_directories(folder, error);
  if (error) throw SystemError("cannot create " + in_quotes(folder.native()), error.value());
  for (const SessionStatus& session : sessions) {
    AtomicFile file(path_of(session));
    file.write(session_file_text(session));
    file.publish();
    tell(fmt::format("Session {}: saved in {}.", session.name, path_of(session).native()));
  }
  return 0;
}

Command save_command() {
  return {
      .name = "save",
      .summary = "Write a session's settings to a file that you can edit and load",
      .usages = {"[SESSION | --all] [-o DIR] [--force]"},
      .description =
          "The file is DIR/SESSION.tracer, and lists the commands that make the session. DIR is "
          "/etc/tracer/sessions for root, and otherwise ~/.tracer/sessions. The sessions in its "
          "folder auto/ are loaded and started with the daemon. Triggers are not saved, but you "
          "can add their commands.",
      .options = {{"all", 'a', "", "Every session (the default)"},
                  {"output-path", 'o', "DIR", "Write to this folder"},
                  {"force", 'f', "", "Replace files that exist"}},
      .examples = {{"Have a session come back after a reboot",
                    "tracer save shop -o /etc/tracer/sessions/auto"}},
      .run = save,
  };
}

const Listing save_listing(Topic::production, 20, save_command);

}  // namespace
}  // namespace tracer::cli
