#pragma once

// Unix sockets. Lean: libtracer uses them too. Failures set errno.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "lib/base/fd.h"

namespace tracer {

constexpr size_t max_descriptors = 8;  // in one message

// Calls `use` (bind or connect) on folder/name, however long the folder's path is.
template <typename Use>
bool at_socket_path(int socket, const char* folder, const char* name, Use use) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  Fd opened;
  const int length = snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", folder, name);
  if (static_cast<size_t>(length) >= sizeof address.sun_path) {
    opened.reset(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!opened) return false;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%s", opened.get(),
             name);
  }
  return use(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// Never blocks: a listener with a full queue gives EAGAIN.
inline Fd connect_socket(const char* folder, const char* name) {
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd && !at_socket_path(fd.get(), folder, name, connect)) fd.reset();
  return fd;
}

inline ucred peer_credentials(int socket) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

// The number at `index` in a small file of /proc.
inline unsigned long read_proc_number(const char* path, int index, unsigned long if_unknown) {
  const Fd file(open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 64> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return if_unknown;
  char* next = text.data();
  while (index-- > 0) (void)strtoul(next, &next, 10);
  return strtoul(next, nullptr, 10);
}

// In a user namespace, all the users that it does not map read as one id.
inline bool is_unmapped_uid(uid_t uid) {
  return uid == read_proc_number("/proc/sys/kernel/overflowuid", 0, 65534) &&
         read_proc_number("/proc/self/uid_map", 2, 0) != static_cast<uid_t>(-1);
}

// Only root's daemon and one's own are to be believed.
inline bool peer_is_trusted(int socket) {
  const uid_t uid = peer_credentials(socket).uid;
  return uid == 0 || (uid == geteuid() && !is_unmapped_uid(uid));
}

struct alignas(cmsghdr) DescriptorSpace {
  std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> bytes;
};

inline ssize_t send_some(int socket, const void* data, size_t size,
                         std::span<const int> descriptors = {}) {
  iovec part{const_cast<void*>(data), size};
  DescriptorSpace space{};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  if (!descriptors.empty()) {
    message.msg_control = &space;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(control), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Passes each descriptor that came along to `take`.
template <typename Take>
ssize_t receive_some(int socket, void* data, size_t size, Take take) {
  iovec part{data, size};
  DescriptorSpace space{};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = &space;
  message.msg_controllen = sizeof space;
  const ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  const cmsghdr* control = received > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (control != nullptr && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
      take(Fd(fd));
    }
  }
  return received;
}

}  // namespace tracer
