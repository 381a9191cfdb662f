#pragma once

#include <string>

#include "lib/base/credentials.h"
#include "lib/base/fd.h"

namespace tracer::sessiond {

// The folder in which an instance keeps its lock, log and sockets. The lock decides which of
// several starting daemons serves, so a socket that a killed daemon left is never in the way.
class RunFolder {
 public:
  explicit RunFolder(std::string path);

  // False if another daemon serves. Waits for one that is starting or leaving.
  [[nodiscard]] bool claim();

  void redirect_errors_to_log() const;
  void listen();
  void stop_listening();

  [[nodiscard]] int commands() const { return commands_.get(); }
  [[nodiscard]] int applications() const { return applications_.get(); }

 private:
  [[nodiscard]] Fd open_own_file(const char* name, int flags) const;
  [[nodiscard]] Fd listen_on(const char* name, mode_t mode) const;

  std::string path_;
  Fd folder_;
  Fd lock_;
  Fd commands_;
  Fd applications_;
};

// A user's daemon serves that user. Root's also takes commands from the group "tracing".
bool may_command(const Credentials& user);
std::string who_may_command();

}  // namespace tracer::sessiond
