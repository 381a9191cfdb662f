#pragma once

// A trace's metadata, compiled for reading.

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "lib/ctf/read/layout.h"

namespace tracer::ctf {

class TraceClass;
struct StreamClass;

struct EventClass {
  EventClass() = default;
  EventClass(const EventClass&) = delete;
  EventClass& operator=(const EventClass&) = delete;
  ~EventClass();

  // In the order of Contents::contexts.
  [[nodiscard]] std::vector<const Node*> contexts() const;

  std::string name;
  const StreamClass* stream = nullptr;
  const EventType* declaration = nullptr;
  // Compiled when the first such event is met, by whichever thread meets it.
  std::atomic<bool> is_compiled = false;
  std::string error;  // if that failed
  Node context;
  Node fields;
  uint32_t slots = 0;
  uint32_t max_alignment = 1;
  bool needs_headers = false;  // to be decoded
  // For ClassCache. A later class may have the same place, but not the same serial number.
  uint32_t place = 0;
  uint64_t serial = 0;
};

// What one user of a reader has worked out about each class. It has as many places as there are
// classes in memory at one time.
template <typename Value>
class ClassCache {
 public:
  template <typename Make>
  Value& of(const EventClass& type, Make make) {
    if (type.place >= entries_.size() || entries_[type.place].first != type.serial) [[unlikely]] {
      auto value = std::make_shared<Value>(make(type));
      entries_.resize(std::max<size_t>(entries_.size(), type.place + 1));
      entries_[type.place] = {type.serial, std::move(value)};
    }
    return *entries_[type.place].second;
  }

 private:
  std::vector<std::pair<uint64_t, std::shared_ptr<Value>>> entries_;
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
  Scope scope;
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
  [[nodiscard]] bool is_ours() const { return is_ours_; }
  [[nodiscard]] const Node& packet_header() const { return packet_header_; }
  [[nodiscard]] uint32_t header_slots() const { return header_slots_; }
  [[nodiscard]] const std::string& uuid() const { return uuid_; }  // 16 bytes, or none
  [[nodiscard]] const std::map<uint64_t, StreamClass>& streams() const { return streams_; }

  // False if the class is declared wrongly.
  bool compile(EventClass& event) const;

 private:
  void add_stream(const StreamType& declaration, const Scope& after_header);
  void add_event(const EventType& declaration, size_t& trial_budget);
  Clock clock_named(const std::string& name, bool is_used);

  Metadata metadata_;
  bool is_ours_ = metadata_.environment.text("producer") == "tracer";
  std::map<std::string_view, const Clock*> clocks_;
  mutable std::mutex compiling_;
  mutable size_t budget_;
  Node packet_header_;
  uint32_t header_slots_ = 0;
  std::string uuid_;
  std::map<uint64_t, StreamClass> streams_;
};

}  // namespace tracer::ctf
