#include "lib/protocol/instance.h"

#include <pwd.h>

#include <cstdlib>
#include <filesystem>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"

namespace tracer {
namespace {

std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path home_folder() {
  for (const char* name : {rendezvous::home_variable, "HOME"}) {
    if (!variable(name).empty()) return std::filesystem::absolute(variable(name));
  }
  const passwd* user = getpwuid(geteuid());
  if (user == nullptr) fail("this user has no home folder; set TRACER_HOME");
  return user->pw_dir;
}

bool answers(const std::string& folder) {
  return static_cast<bool>(connect_socket(folder.c_str(), rendezvous::command_socket));
}

}  // namespace

Instance Instance::own() {
  const std::filesystem::path home = home_folder();
  Instance instance{home / rendezvous::folder_in_home, home / "tracer-traces"};
  if (geteuid() == 0 && variable(rendezvous::home_variable).empty()) {
    instance.run_folder = rendezvous::system_folder;
  }
  return instance;
}

Instance Instance::for_commands() {
  Instance instance = own();
  if (geteuid() != 0 && variable(rendezvous::home_variable).empty() &&
      !answers(instance.run_folder) && answers(rendezvous::system_folder)) {
    instance.run_folder = rendezvous::system_folder;
  }
  return instance;
}

Fd Instance::connect() const {
  Fd socket = connect_socket(run_folder.c_str(), rendezvous::command_socket);
  if (!socket) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) return socket;
    fail_errno("cannot reach the daemon in {}", in_quotes(run_folder));
  }
  if (!peer_is_trusted(socket.get())) {
    fail("the daemon in {} belongs to user {}; set TRACER_HOME to a folder of your own",
         in_quotes(run_folder), peer_credentials(socket.get()).uid);
  }
  return socket;
}

}  // namespace tracer
