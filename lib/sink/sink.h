#pragma once

// Where a trace's packets go. To add a sink, copy tap_sink.cpp and list it in CMakeLists.txt.

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "lib/base/credentials.h"
#include "lib/base/fd.h"
#include "lib/ctf/model/packet_format.h"

namespace tracer::sink {

struct Packet {
  [[nodiscard]] uint64_t size() const {
    return encoded.empty() ? sizeof header + records.size() : encoded.size();
  }

  const ctf::PacketHeader& header;
  std::string_view records;  // empty if the packet only reports a loss
  uint64_t events = 0;
  std::string_view encoded =
      {};  // what to store in place of the header and the records, if anything
};

struct StreamOptions {
  std::string name;
  uint64_t max_file_size = 0;  // 0: one file
  uint64_t max_files = 0;      // 0: none is deleted
  // Called between two files, before the oldest is deleted, so that a checkpoint can leave it.
  std::function<void()> before_new_file = {};
  std::string_view suffix = {};  // of its files' names
};

// How far a stream is written, in the sink's own terms. It is saved with each checkpoint.
using Position = std::array<uint64_t, 4>;

// One stream of a sink. One thread uses it, and it may block that thread.
class Stream {
 public:
  virtual ~Stream() = default;

  // Takes all of the packet, and gives the size that it has there, or takes none. Then it throws an
  // Error for the user, or gives 0 if the receiver is only busy. The caller counts the events as
  // lost.
  virtual uint64_t write(const Packet& packet) = 0;
  // The size of the largest packet that needs no new file.
  [[nodiscard]] virtual uint64_t room() const { return UINT64_MAX; }

  // Whether someone has deleted or cut the file that it writes. If so, it begins that file anew.
  virtual bool has_lost_file() { return false; }

  [[nodiscard]] virtual Position position() const { return {}; }
  // Takes over from a consumer that died. The packets after `position` will be written again.
  virtual void resume(const Position& /*position*/) {}
};

// Receives one chunk or snapshot of one trace. It outlives its streams.
class Sink {
 public:
  virtual ~Sink() = default;

  // Takes all of the text, or throws. It comes before any packet that needs it, from one thread at
  // a time.
  virtual void append_metadata(std::string_view /*text*/) {}
  // Likewise, in place of all that it has.
  virtual void replace_metadata(std::string_view /*text*/) {}
  virtual bool has_lost_metadata() { return false; }
  // Any thread may call it.
  virtual std::unique_ptr<Stream> open_stream(StreamOptions options) = 0;
};

struct Options {
  Fd destination;  // a folder or a socket, if the sink needs one
  Credentials owner;
  bool resumes = false;  // a consumer that died has written to it; the metadata comes again
};

// Throws if no sink has the name, or if the sink cannot use the options.
std::unique_ptr<Sink> open(std::string_view name, Options options);

// Each sink's file defines one, at namespace scope.
struct Registration {
  using Factory = std::unique_ptr<Sink> (*)(Options);
  Registration(std::string_view name, Factory factory);
};

template <typename Kind>
std::unique_ptr<Sink> make(Options options) {
  if constexpr (std::is_constructible_v<Kind, Options>) {
    return std::make_unique<Kind>(std::move(options));
  } else {
    return std::make_unique<Kind>();
  }
}

// Throws for a descriptor that did not arrive.
Fd required(Fd destination);

}  // namespace tracer::sink
