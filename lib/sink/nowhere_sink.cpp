// Discards every packet, for a session without output.

#include "lib/sink/sink.h"

namespace tracer::sink {
namespace {

class NowhereStream final : public Stream {
 public:
  uint64_t write(const Packet& packet) override { return packet.size(); }
};

class NowhereSink final : public Sink {
 public:
  std::unique_ptr<Stream> open_stream(StreamOptions /*options*/) override {
    return std::make_unique<NowhereStream>();
  }
};

const Registration nowhere_sink("nowhere", make<NowhereSink>);

}  // namespace

}  // namespace tracer::sink
