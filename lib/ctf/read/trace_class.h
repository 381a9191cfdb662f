#pragma once

// A trace's metadata, compiled for reading.

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <vector>

#include "lib/ctf/read/layout.h"

namespace tracer::ctf {

class TraceClass;
struct StreamClass;

struct EventClass {
  // In the order of Contents::contexts.
  [[nodiscard]] std::vector<const Node*> contexts() const;

  std::string name;
  const StreamClass* stream = nullptr;
  const EventType* declaration = nullptr;
  // Compiled when the first such event is met.
  bool is_compiled = false;
  std::string error;  // if that failed
  Node context;
  Node fields;
  uint32_t slots = 0;
  mutable std::vector<std::shared_ptr<void>> cached;  // see ClassCache
};

size_t new_cache_slot();

// What one user of a reader has worked out about each class. It goes when the class does.
template <typename Value>
class ClassCache {
 public:
  template <typename Make>
  Value& of(const EventClass& type, Make make) const {
    if (slot_ >= type.cached.size() || !type.cached[slot_]) [[unlikely]] {
      auto value = std::make_shared<Value>(make(type));
      type.cached.resize(std::max(type.cached.size(), slot_ + 1));
      type.cached[slot_] = std::move(value);
    }
    return *static_cast<Value*>(type.cached[slot_].get());
  }

 private:
  size_t slot_ = new_cache_slot();
};

// LTTng's headers and ours begin with an id, and for most ids a short timestamp follows at once.
struct CompactHeader {
  uint32_t alignment = 1;
  uint8_t id_bits = 0;
  uint8_t time_bits = 0;
  uint64_t ids = 0;  // those below this are compact; 0 if the header is of another kind
};

struct StreamClass {
  [[nodiscard]] EventClass* event(uint64_t event_id) const {
    if (event_id < dense.size()) [[likely]]
      return dense[event_id];
    const auto found = events.find(event_id);
    return found == events.end() ? nullptr : found->second.get();
  }

  // The session daemon writes it, so its events happened on no CPU and in no traced thread.
  [[nodiscard]] bool is_state_dump() const;

  const TraceClass* trace = nullptr;
  uint64_t id = 0;
  Node packet_context;
  Node event_header;
  Node event_context;
  Parts parts{};
  uint32_t slots = 0;
  // The size of each field that has a slot of fixed meaning; 0 if there is none.
  std::array<uint8_t, slot::first_free> role_bits{};
  bool has_own_packet_fields = false;
  bool has_time = false;
  Clock clock;
  CompactHeader compact;
  std::map<uint64_t, std::unique_ptr<EventClass>> events;
  std::vector<EventClass*> dense;
};

class TraceClass {
 public:
  // Takes the metadata file's bytes. Throws if no stream could be read with them.
  explicit TraceClass(std::string_view bytes);
  TraceClass(const TraceClass&) = delete;
  TraceClass& operator=(const TraceClass&) = delete;

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] bool is_ours() const { return metadata_.environment.text("producer") == "tracer"; }
  [[nodiscard]] const Node& packet_header() const { return packet_header_; }
  [[nodiscard]] uint32_t header_slots() const { return header_slots_; }
  [[nodiscard]] const std::string& uuid() const { return uuid_; }  // 16 bytes, or none
  [[nodiscard]] const std::map<uint64_t, StreamClass>& streams() const { return streams_; }

  // False if the class is declared wrongly.
  bool compile(EventClass& event) const;

 private:
  void add_stream(const StreamType& declaration, const LayoutCompiler& after_header);
  void add_event(const EventType& declaration);
  [[nodiscard]] Clock clock_named(const std::string& name) const;

  Metadata metadata_;
  mutable size_t budget_;
  Node packet_header_;
  uint32_t header_slots_ = 0;
  std::string uuid_;
  std::map<uint64_t, StreamClass> streams_;
};

}  // namespace tracer::ctf
