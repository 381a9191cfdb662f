// Sends each packet over a socket, in the form that tap.h gives.

#include <sys/socket.h>

#include "lib/sink/sink.h"
#include "lib/sink/tap.h"

namespace tracer::sink {
namespace {

class TapStream final : public Stream {
 public:
  explicit TapStream(const Fd& socket) : socket_(socket) {}

  uint64_t write(const Packet& packet) override {
    TapHeader header{packet.header.stream_id, packet.header.cpu_id, packet.events,
                     packet.header.events_discarded - reported_losses_,
                     packet.header.timestamp_begin};
    if (header.events == 0 && header.lost_events == 0) return packet.size();
    std::array<iovec, 2> parts{{{&header, sizeof header},
                                {const_cast<char*>(packet.records.data()), packet.records.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    if (sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return 0;
    reported_losses_ = packet.header.events_discarded;
    return packet.size();
  }

  [[nodiscard]] Position position() const override { return {reported_losses_}; }
  void resume(const Position& position) override { reported_losses_ = position[0]; }

 private:
  const Fd& socket_;
  uint64_t reported_losses_ = 0;
};

class TapSink final : public Sink {
 public:
  explicit TapSink(Options options) : socket_(required(std::move(options.destination))) {}

  std::unique_ptr<Stream> open_stream(StreamOptions /*options*/) override {
    return std::make_unique<TapStream>(socket_);
  }

 private:
  Fd socket_;
};

const Registration tap_sink("tap", make<TapSink>);

}  // namespace

}  // namespace tracer::sink
