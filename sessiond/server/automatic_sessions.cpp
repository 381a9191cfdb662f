#include "sessiond/server/automatic_sessions.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/protocol/saved_sessions.h"

namespace tracer::sessiond {

void load_automatic_sessions() {
  if (access(automatic_sessions_folder(Instance::own()).c_str(), F_OK) != 0) return;
  std::array<std::string, 3> words{sibling_program("tracer"), "daemon", "start"};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t loader = 0;
  const int error =
      posix_spawn(&loader, arguments[0], nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return log_line(SystemError("cannot load the saved sessions", error).what());
  std::thread([loader] { waitpid(loader, nullptr, 0); }).detach();
}

}  // namespace tracer::sessiond
