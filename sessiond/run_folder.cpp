#include "sessiond/run_folder.h"

#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"

namespace tracer::sessiond {
namespace {

std::optional<gid_t> tracing_group() {
  static const std::optional<gid_t> id = []() -> std::optional<gid_t> {
    const group* found = geteuid() == 0 ? getgrnam("tracing") : nullptr;
    return found == nullptr ? std::nullopt : std::optional(found->gr_gid);
  }();
  return id;
}

}  // namespace

bool may_command(const Credentials& user) {
  const auto group = tracing_group();
  return user.uid == geteuid() || user.uid == 0 || (group && user.is_in_group(*group));
}

std::string who_may_command() {
  return geteuid() == 0 ? "root and the group 'tracing'" : fmt::format("user {}", geteuid());
}

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), error);
  const mode_t mode = geteuid() == 0 ? 0755 : 0700;
  if (mkdir(path_.c_str(), mode) != 0 && errno != EEXIST) {
    throw SystemError(
        fmt::format("cannot create {} (TRACER_HOME chooses the place)", in_quotes(path_)),
        error ? error.value() : errno);
  }
  folder_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder_ || fstat(folder_.get(), &status) != 0) {
    fail_errno("cannot open {} (TRACER_HOME chooses the place)", in_quotes(path_));
  }
  if (status.st_uid != geteuid()) {
    fail("{} belongs to user {}; set TRACER_HOME to a folder of your own", in_quotes(path_),
         status.st_uid);
  }
  fchmod(folder_.get(), mode);
}

bool RunFolder::claim() {
  lock_.reset(openat(folder_.get(), "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock_) fail_errno("cannot create a lock in {}", in_quotes(path_));
  const uint64_t deadline = monotonic_ns() + 20 * second;
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_errno("cannot lock {}", in_quotes(path_));
    if (connect_socket(path_.c_str(), rendezvous::command_socket)) return false;
    if (monotonic_ns() > deadline) fail("a daemon holds {} but does not listen", in_quotes(path_));
    sleep_ns(2 * millisecond);
  }
  return true;
}

void RunFolder::redirect_errors_to_log() const {
  const Fd log(
      openat(folder_.get(), "log", O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (log) dup2(log.get(), STDERR_FILENO);
}

Fd RunFolder::listen_on(const char* name, mode_t mode) const {
  unlinkat(folder_.get(), name, 0);
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener || !at_socket_path(listener.get(), path_.c_str(), name, bind) ||
      fchmodat(folder_.get(), name, mode, 0) != 0 || ::listen(listener.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen in {}", in_quotes(path_));
  }
  return listener;
}

void RunFolder::listen() {
  applications_ = listen_on(rendezvous::application_socket, geteuid() == 0 ? 0666 : 0600);
  const auto group = tracing_group();
  commands_ = listen_on(rendezvous::command_socket, group ? 0660 : 0600);
  // Without the group, as in a user namespace, the daemon still serves root.
  if (group && fchownat(folder_.get(), rendezvous::command_socket, 0, *group, 0) != 0) {
    fchmodat(folder_.get(), rendezvous::command_socket, 0600, 0);
  }
}

void RunFolder::stop_listening() {
  unlinkat(folder_.get(), rendezvous::command_socket, 0);
  unlinkat(folder_.get(), rendezvous::application_socket, 0);
  commands_.reset();
  applications_.reset();
}

}  // namespace tracer::sessiond
