#pragma once

// A typed event is a struct with the fields that a tracker reads, and either `names`, a list of
// patterns with commas, or a function `matches(const ctf::EventType&)`.

#include <array>
#include <tuple>

#include "lib/base/text.h"
#include "lib/ctf/read/reader.h"
#include "lib/trackers/thread.h"

// Names the members that take the event's fields of the same names: integers, std::string_view, or
// const ctf::Value* for anything else. One that the event lacks keeps its default.
#define TRACKER_FIELDS(...)                                     \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }

namespace tracer::trackers {

template <typename Typed>
bool matches(const ctf::EventType& type) {
  if constexpr (requires { Typed::matches(type); }) {
    return Typed::matches(type);
  } else {
    return std::ranges::any_of(split(Typed::names, ','), [&](const std::string& pattern) {
      return glob_matches(pattern, type.name);
    });
  }
}

// For each node, its place among `names`, or their count if it has none. Trailing ones of that kind
// are left out.
std::vector<uint8_t> find_places(const std::vector<const ctf::Node*>& nodes,
                                 std::string_view names);
std::vector<const ctf::Node*> fields_of(const ctf::EventClass& type);

// Fills a typed struct from the events of one class. Names are compared once, here.
template <typename Typed>
class FieldReader {
 public:
  explicit FieldReader(const std::vector<const ctf::Node*>& nodes)
      : places_(find_places(nodes, Typed::field_names)) {}

  [[nodiscard]] bool empty() const { return places_.empty(); }

  [[nodiscard]] Typed read(ctf::Siblings siblings) const {
    Typed typed;
    std::array<const ctf::Value*, std::tuple_size_v<decltype(typed.fields())> + 1> values{};
    const ctf::Value* value = siblings.first;
    for (const uint8_t place : places_) {
      if (value == siblings.last) break;
      values[place] = value;
      value += value->extent;
    }
    [[maybe_unused]] size_t next = 0;
    std::apply([&](auto&... members) { (assign(members, values[next++]), ...); }, typed.fields());
    return typed;
  }

 private:
  template <std::integral Integer>
  static void assign(Integer& member, const ctf::Value* value) {
    if (value != nullptr && value->is_integer()) member = static_cast<Integer>(value->bits);
  }
  static void assign(std::string_view& member, const ctf::Value* value) {
    if (value != nullptr) member = value->text();
  }
  static void assign(const ctf::Value*& member, const ctf::Value* value) { member = value; }

  std::vector<uint8_t> places_;
};

struct ThreadContexts {
  int32_t tid = -1;
  int32_t pid = -1;
  int32_t vtid = -1;
  int32_t vpid = -1;
  uint32_t pid_ns = 0;
  std::string_view procname;
  TRACKER_FIELDS(tid, pid, vtid, vpid, pid_ns, procname)
};

struct Event;
using Handler = std::function<void(const Event&)>;

// What holds for all events of a class.
struct ClassInfo {
  bool is_kernel;
  bool is_state_dump;
  bool is_user_code;  // its thread is alive and outside the kernel, or just entering it
  FieldReader<ThreadContexts> contexts;
  std::vector<Handler> handlers = {};
};

// It holds until the handler returns, and so do the texts and values of a typed event.
struct Event {
  [[nodiscard]] const ctf::Contents& contents() const { return reader.contents(); }

  const ctf::Record& record;
  ctf::Reader& reader;
  const ClassInfo& info;
  Cpu* cpu;  // null if it happened on none
};

// A handler that calls `handle(event, typed)`. An event is decoded only if it has a wanted field.
template <typename Typed, typename Handle>
Handler decode(const ctf::EventClass& type, Handle handle) {
  return [reader = FieldReader<Typed>(fields_of(type)), handle](const Event& event) {
    handle(event, reader.empty() ? Typed() : reader.read(event.contents().fields));
  };
}

}  // namespace tracer::trackers
