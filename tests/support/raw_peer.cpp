#include "tests/support/raw_peer.h"

#include <grp.h>
#include <poll.h>
#include <sys/wait.h>

#include "lib/base/error.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/application.h"
#include "tests/support/process.h"

namespace tracer::test {
namespace {

void await(int fd, short events) {
  pollfd watched{fd, events, 0};
  if (poll(&watched, 1, default_timeout_ns / millisecond) != 1) fail("the other side does nothing");
}

}  // namespace

void do_as(uid_t user, const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    const bool became =
        user == geteuid() || (setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0);
    _exit(became && action() ? 0 : errno);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) fail_errno("cannot run a child");
  if (status != 0) throw SystemError(fmt::format("as user {}", user), WEXITSTATUS(status));
}

RawPeer::RawPeer(const std::string& run_folder, const char* socket_name, uid_t user)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const auto reach = [&] { return at_socket_path(fd(), run_folder.c_str(), socket_name, connect); };
  if (user != geteuid()) {
    do_as(user, reach);
  } else if (!reach()) {
    fail_errno("cannot connect to {}", socket_name);
  }
}

void RawPeer::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    await(fd(), POLLOUT);
    const ssize_t sent = send_some(fd(), bytes.data(), bytes.size());
    if (sent < 0 && errno != EAGAIN) return;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::string RawPeer::receive() const {
  await(fd(), POLLIN);
  std::string bytes(65536, '\0');
  bytes.resize(std::max<ssize_t>(recv(fd(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

std::string RawPeer::receive_until_closed() const {
  std::string all;
  for (std::string more; !(more = receive()).empty();) all += more;
  return all;
}

bool RawPeer::is_closed() const {
  pollfd watched{fd(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) == 1;
}

std::string encode_schema(const Schema& schema) {
  std::string bytes;
  application::Encoder out(bytes);
  out.text(schema.name).value<uint8_t>(schema.level).value<uint8_t>(schema.role);
  out.value<uint8_t>(schema.fields.size());
  for (const Field& field : schema.fields) {
    out.text(field.name).value<uint8_t>(field.type).value<uint8_t>(field.shape);
    out.value(field.length).value<uint32_t>(field.labels.size());
    for (const Label& label : field.labels) out.text(label.name).value(label.value);
  }
  return bytes;
}

std::string registration(std::string_view process_name, const std::vector<Schema>& events) {
  using application::Kind;
  using application::Message;
  std::string bytes;
  const application::Hello hello{
      application::protocol_version, TRACER_RING_VERSION, getpid(), getuid(), getgid(), 0};
  Message(bytes, Kind::hello).value(hello).text(process_name).text(process_name);
  for (uint32_t number = 0; number < events.size(); ++number) {
    Message(bytes, Kind::declare).value(number).bytes(encode_schema(events[number]));
  }
  Message(bytes, Kind::sync).value(uint64_t{events.size()});
  return bytes;
}

std::string command_message(std::string_view cbor) {
  std::string bytes;
  application::Encoder(bytes).text(cbor);
  return bytes;
}

std::string plain_request(std::string_view id) {
  const auto text = [](std::string_view letters) {
    return static_cast<char>(0x60 + letters.size()) + std::string(letters);
  };
  return command_message("\xa2" + text("request") + text(id) + text("body") + "\xa0");
}

}  // namespace tracer::test
