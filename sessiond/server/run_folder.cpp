#include "sessiond/server/run_folder.h"

#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/base/trusted_path.h"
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

// A descriptor can take any time to close, as a lingering TCP socket does, and the kernel closes
// those that are not asked for in the thread that reads. Linux 6.16 can refuse them instead.
void refuse_descriptors(int listener) {
  constexpr int pass_rights = 83;  // SO_PASSRIGHTS
  const int off = 0;
  setsockopt(listener, SOL_SOCKET, pass_rights, &off, sizeof off);
}

}  // namespace

bool may_command(const Credentials& user) {
  const auto group = tracing_group();
  return user.uid == geteuid() || (group && user.is_in_group(*group));
}

std::string who_may_command() {
  return geteuid() == 0 ? "root and the group 'tracing'" : fmt::format("user {}", geteuid());
}

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  const std::filesystem::path place(path_);
  std::vector<std::filesystem::path> made;
  const Fd parent = open_trusted_folder(place.parent_path(), geteuid(), 0755, made);
  const std::string name = place.filename();
  const mode_t mode = geteuid() == 0 ? 0755 : 0700;
  if (!parent || (mkdirat(parent.get(), name.c_str(), mode) != 0 && errno != EEXIST)) {
    fail_errno("cannot create {} (TRACER_HOME chooses the place)", in_quotes(path_));
  }
  folder_.reset(
      openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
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

// The folder may have been open to others before, so what lies in it is not taken on trust.
Fd RunFolder::open_own_file(const char* name, int flags) const {
  const std::string shown = in_quotes(path_ + "/" + name);
  Fd file(openat(folder_.get(), name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat status {};
  if (!file && errno != ELOOP) fail_errno("cannot open {}", shown);
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid() ||
      status.st_nlink != 1) {
    fail("{} is a link or another user's file; remove it", shown);
  }
  return file;
}

bool RunFolder::claim() {
  lock_ = open_own_file("lock", O_RDWR);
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
  dup2(open_own_file("log", O_WRONLY | O_APPEND).get(), STDERR_FILENO);
}

Fd RunFolder::listen_on(const char* name, mode_t mode) const {
  unlinkat(folder_.get(), name, 0);
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (std::string_view(name) == rendezvous::application_socket) refuse_descriptors(listener.get());
  // There is no bindat, and by now the folder's path may lead somewhere else.
  if (!listener || fchdir(folder_.get()) != 0 || !at_socket_path(listener.get(), ".", name, bind) ||
      chdir("/") != 0 || fchmodat(folder_.get(), name, mode, 0) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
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
