#include "lib/base/credentials.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/unix_socket.h"

namespace tracer {
namespace {

Credentials file_credentials() {
  // Setting an invalid id changes nothing, and returns the current one.
  Credentials present{static_cast<uint32_t>(setfsuid(-1)), static_cast<uint32_t>(setfsgid(-1)), {}};
  present.groups.resize(std::max(getgroups(0, nullptr), 0));
  if (getgroups(static_cast<int>(present.groups.size()), present.groups.data()) < 0) {
    present.groups.clear();
  }
  return present;
}

// The raw system call changes this thread alone, where glibc's setgroups would change them all.
bool take_on(const Credentials& user) {
  if (syscall(SYS_setgroups, user.groups.size(), user.groups.data()) != 0) return false;
  setfsgid(user.gid);
  setfsuid(user.uid);
  // Neither call reports a failure, and root's rights would stay.
  const Credentials now = file_credentials();
  if (now.uid == user.uid && now.gid == user.gid) return true;
  errno = EPERM;
  return false;
}

}  // namespace

Credentials Credentials::of_peer(int socket) {
  const ucred peer = peer_credentials(socket);
  Credentials credentials{peer.uid, peer.gid, {}};
  socklen_t size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  credentials.groups.resize(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, credentials.groups.data(), &size) != 0) {
    credentials.groups.clear();
  }
  return credentials;
}

bool Credentials::is_in_group(uint32_t group) const {
  return gid == group || std::ranges::count(groups, group) != 0;
}

ActAs::ActAs(const Credentials& user) {
  if (geteuid() != 0 || user.uid == 0) return;
  before_ = file_credentials();
  if (take_on(user)) return;
  const int code = errno;
  take_on(*before_);
  throw SystemError(fmt::format("cannot take the rights of user {}", user.uid), code);
}

ActAs::~ActAs() {
  const KeepErrno keep;
  if (before_) take_on(*before_);
}

}  // namespace tracer
