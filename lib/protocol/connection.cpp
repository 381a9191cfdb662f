#include "lib/protocol/connection.h"

#include <poll.h>

#include <cstring>

#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/base/units.h"
#include "lib/base/unix_socket.h"

namespace tracer {
namespace {

using nlohmann::json;

constexpr size_t max_reply_size = gibibyte;

// The library's parser recurses, and believes the lengths it reads, so both are checked first.
bool skip_item(std::string_view& bytes, unsigned depth) {
  enum Major { byte_string = 2, text_string, array, map, tag };
  constexpr unsigned max_depth = 32;
  constexpr unsigned first_wide = 24;
  if (bytes.empty() || depth > max_depth) return false;
  const unsigned major = static_cast<uint8_t>(bytes[0]) >> 5U;
  uint64_t argument = static_cast<uint8_t>(bytes[0]) & 31U;
  bytes.remove_prefix(1);
  if (argument >= first_wide) {
    const size_t width = size_t{1} << (argument - first_wide);
    if (width > sizeof argument || width > bytes.size()) return false;
    argument = 0;
    for (const char byte : bytes.substr(0, width))
      argument = argument << 8U | static_cast<uint8_t>(byte);
    bytes.remove_prefix(width);
  }
  if (major < byte_string || major > tag) return true;
  if (major == tag || argument > bytes.size()) return false;
  if (major <= text_string) {
    bytes.remove_prefix(argument);
    return true;
  }
  for (uint64_t left = major == map ? 2 * argument : argument; left > 0; --left) {
    if (!skip_item(bytes, depth + 1)) return false;
  }
  return true;
}

std::string encode_message(const json& message) {
  std::string bytes(sizeof(uint32_t), '\0');
  json::to_cbor(message, bytes);
  const auto size = static_cast<uint32_t>(bytes.size() - sizeof(uint32_t));
  std::memcpy(bytes.data(), &size, sizeof size);
  return bytes;
}

}  // namespace

json decode_message(std::string_view bytes) {
  std::string_view rest = bytes;
  if (skip_item(rest, 0)) {
    json message = json::from_cbor(bytes, true, false);
    if (message.is_object()) return message;
  }
  throw ConnectionLost("malformed message");
}

Connection::Connection(Fd socket, std::string peer, uint64_t timeout_ns)
    : socket_(std::move(socket)), peer_(std::move(peer)), timeout_ns_(timeout_ns) {}

json Connection::exchange(std::string_view id, json body, const std::vector<int>& descriptors) {
  try {
    send({{"request", id}, {"body", std::move(body)}}, descriptors);
  } catch (const ConnectionLost&) {
    // The peer may have left a refusal.
    if (char first = 0; recv(fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1) throw;
  }
  Descriptors unused;
  json reply = receive(unused, max_reply_size);
  if (!reply.contains("error")) return std::move(reply["body"]);
  if (reply.value("usage", false)) throw UsageError(reply["error"].get<std::string>());
  throw Error(reply["error"].get<std::string>());
}

void Connection::serve_one(const Handlers& handlers, size_t size_limit) {
  await(POLLIN, 0);
  Descriptors descriptors;
  const json request = receive(descriptors, size_limit);
  json reply;
  try {
    const auto id = request.at("request").get<std::string>();
    const auto handler = handlers.find(id);
    if (handler == handlers.end()) {
      fail("the running daemon, version " TRACER_VERSION ", does not know {}; restart it",
           in_quotes(id));
    }
    reply["body"] = handler->second(request.at("body"), descriptors);
  } catch (const json::exception& error) {
    throw ConnectionLost(fmt::format("malformed request from {}: {}", peer_, error.what()));
  } catch (const UsageError& error) {
    reply = {{"error", error.what()}, {"usage", true}};
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  send(reply, {});
}

void Connection::refuse(const Fd& socket, const std::string& reason) {
  const std::string bytes = encode_message({{"error", reason}});
  send_some(socket.get(), bytes.data(), bytes.size());
}

void Connection::send(const json& message, const std::vector<int>& descriptors) {
  const std::string bytes = encode_message(message);
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t result = send_some(fd(), bytes.data() + sent, bytes.size() - sent,
                                     sent == 0 ? std::span(descriptors) : std::span<const int>());
    if (result >= 0) {
      sent += result;
    } else if (errno == EAGAIN) {
      await(POLLOUT, timeout_ns_);
    } else {
      throw ConnectionLost(fmt::format("{} closed the connection", peer_));
    }
  }
}

json Connection::receive(Descriptors& descriptors, size_t size_limit) {
  uint32_t size = 0;
  receive_bytes(&size, sizeof size, descriptors);
  if (size > size_limit) {
    throw ConnectionLost(fmt::format("{} sent a message over {}", peer_, format_size(size_limit)));
  }
  std::string bytes(size, '\0');
  receive_bytes(bytes.data(), size, descriptors);
  return decode_message(bytes);
}

void Connection::receive_bytes(void* into, size_t size, Descriptors& descriptors) {
  for (size_t received = 0; received < size;) {
    const ssize_t result =
        receive_some(fd(), static_cast<char*>(into) + received, size - received, [&](Fd passed) {
          if (descriptors.size() < max_descriptors) descriptors.push_back(std::move(passed));
        });
    if (result > 0) {
      received += result;
    } else if (result < 0 && errno == EAGAIN) {
      await(POLLIN, timeout_ns_);
    } else {
      throw ConnectionLost(fmt::format("{} closed the connection", peer_));
    }
  }
}

void Connection::await(short events, uint64_t timeout_ns) const {
  pollfd watched{fd(), events, 0};
  const timespec timeout = to_timespec(timeout_ns);
  if (ppoll(&watched, 1, timeout_ns == 0 ? nullptr : &timeout, nullptr) == 0) {
    throw ConnectionLost(
        fmt::format("{} did not answer within {}", peer_, format_duration(timeout_ns)));
  }
}

}  // namespace tracer
