#include "lib/base/credentials.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/unix_socket.h"

namespace tracer {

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

// The raw system call changes this thread alone, where glibc's setgroups would change them all.
ActAs::ActAs(const Credentials& user) : switched_(geteuid() == 0 && user.uid != 0) {
  if (!switched_) return;
  if (syscall(SYS_setgroups, user.groups.size(), user.groups.data()) != 0) {
    fail_errno("cannot take the groups of user {}", user.uid);
  }
  setfsgid(user.gid);
  setfsuid(user.uid);
}

ActAs::~ActAs() {
  if (!switched_) return;
  const KeepErrno keep;
  setfsuid(0);
  setfsgid(getegid());
  syscall(SYS_setgroups, 0, nullptr);
}

}  // namespace tracer
