#include "sessiond/consumer_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/consumer.h"

namespace tracer::sessiond {
namespace {

// Returns the child's end, at a number that the child's own do not collide with.
Fd make_link(std::unique_ptr<Connection>& ours) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make a socket for the consumer daemon");
  }
  ours = std::make_unique<Connection>(Fd(ends[0]), "the consumer daemon");
  const Fd theirs(ends[1]);
  return Fd(fcntl(theirs.get(), F_DUPFD_CLOEXEC, consumer::slow_socket + 1));
}

}  // namespace

ConsumerProcess::ConsumerProcess() {
  const Fd quick = make_link(quick_);
  const Fd slow = make_link(slow_);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, quick.get(), consumer::quick_socket);
  posix_spawn_file_actions_adddup2(&actions, slow.get(), consumer::slow_socket);
  std::string program = sibling_program("tracer-consumerd");
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int error =
      posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start " + in_quotes(program), error);
}

ConsumerProcess::~ConsumerProcess() {
  quick_.reset();
  slow_.reset();
  waitpid(pid_, nullptr, 0);
}

int ConsumerProcess::watch_fd() const { return quick_->fd(); }

}  // namespace tracer::sessiond
