#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "lib/base/error.h"
#include "lib/base/fd.h"

namespace tracer {

// The peer closed the connection, stalled, or sent something that is no message.
class ConnectionLost : public Error {
 public:
  using Error::Error;
};

// Requests and replies over a stream socket. A message is a 32-bit length and that much CBOR,
// which unlike JSON text carries names that are not UTF-8. Descriptors may ride along.
class Connection {
 public:
  using Descriptors = std::vector<Fd>;
  using Handler = std::function<nlohmann::json(const nlohmann::json&, Descriptors&)>;
  using Handlers = std::map<std::string, Handler, std::less<>>;

  // `peer` names the other side in errors. A peer may pause for `timeout_ns` within a message
  // or before a reply; 0 is for ever.
  Connection(Fd socket, std::string peer, uint64_t timeout_ns = 0);

  // Throws what the peer's handler threw, as Error or UsageError.
  template <typename Request>
  typename Request::Reply call(const Request& request, const std::vector<int>& descriptors = {}) {
    return exchange(Request::id, request, descriptors).template get<typename Request::Reply>();
  }

  template <typename Request, typename Function>
  static void handle(Handlers& handlers, Function function) {
    handlers[std::string(Request::id)] = [function](const nlohmann::json& body,
                                                    Descriptors& descriptors) -> nlohmann::json {
      if constexpr (std::is_invocable_v<Function, Request, Descriptors&>) {
        return function(body.get<Request>(), descriptors);
      } else {
        return function(body.get<Request>());
      }
    };
  }

  // Answers the request that the peer is about to send with an error, and does not wait.
  static void refuse(const Fd& socket, const std::string& reason);

  // Waits for one request, of at most `size_limit` bytes, and answers it.
  void serve_one(const Handlers& handlers, size_t size_limit);

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  nlohmann::json exchange(std::string_view id, nlohmann::json body,
                          const std::vector<int>& descriptors);
  void send(const nlohmann::json& message, const std::vector<int>& descriptors);
  nlohmann::json receive(Descriptors& descriptors, size_t size_limit);
  void receive_bytes(void* into, size_t size, Descriptors& descriptors);
  void await(short events, uint64_t timeout_ns) const;

  Fd socket_;
  std::string peer_;
  uint64_t timeout_ns_;
};

// Throws ConnectionLost unless `bytes` is CBOR of bounded depth.
nlohmann::json decode_message(std::string_view bytes);

}  // namespace tracer
