#pragma once

// The far end of a daemon's socket, for tests that must send what no real program would.

#include <functional>
#include <string>

#include "lib/base/fd.h"
#include "lib/schema/schema.h"

namespace tracer::test {

// Runs `action` in a child that has become this user, as a socket's identity needs. It must
// succeed.
void do_as(uid_t user, const std::function<bool()>& action);

class RawPeer {
 public:
  explicit RawPeer(Fd socket) : socket_(std::move(socket)) {}
  RawPeer(const std::string& run_folder, const char* socket_name, uid_t user = geteuid());

  // Stops early if the other side closes the connection.
  void send(std::string_view bytes) const;

  // These wait for the other side, and throw if it does nothing.
  [[nodiscard]] std::string receive() const;  // empty at the end
  [[nodiscard]] std::string receive_until_closed() const;

  [[nodiscard]] bool is_closed() const;
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Fd socket_;
};

std::string encode_schema(const Schema& schema);

// All that an application sends to register, ending with a `sync`.
std::string registration(std::string_view process_name, const std::vector<Schema>& events = {});

// With its length before it.
std::string command_message(std::string_view cbor);
// A request with an empty body. The id has under 24 bytes.
std::string plain_request(std::string_view id);

}  // namespace tracer::test
