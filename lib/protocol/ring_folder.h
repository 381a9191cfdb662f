#pragma once

// What lies beside rings in files, so that a trace can be made of them when every process is gone.
// docs/production.md gives the layout, which later versions must go on reading.

#include <array>
#include <map>
#include <string>
#include <vector>

#include "lib/ring/layout.h"
#include "lib/ring/record_shapes.h"

namespace tracer::ring_folder {

constexpr const char* description_file = "description";
constexpr const char* state_file = "state";
constexpr const char* older_state_file = "state.old";
constexpr const char* ring_suffix = ".ring";

struct Rings {
  std::string name;  // of the file without its suffix, and the beginning of its streams' names
  uint32_t stream_class = 0;
  ring::Geometry geometry{};
  uint64_t created = 0;
};

struct StateEvent {
  uint32_t id = 0;
  uint64_t time = 0;
  std::string fields;
};

// Each gives bytes to append to a file. The description begins with encode_trace.
std::string encode_trace(const std::array<uint8_t, 16>& uuid, std::string_view metadata);
std::string encode_declaration(uint32_t stream_class, std::string_view metadata,
                               const std::vector<ring::RecordShape>& shapes);
std::string encode_rings(const Rings& rings);
std::string encode_state(const StateEvent& event);

struct Contents {
  // These take what is whole, and throw an Error for what makes no sense.
  void read_description(std::string_view bytes);
  void read_records(std::string_view bytes);

  std::array<uint8_t, 16> uuid{};
  std::string metadata;
  std::map<uint32_t, std::vector<ring::RecordShape>> shapes;  // by stream class
  std::vector<Rings> rings;
  std::vector<StateEvent> state;
};

}  // namespace tracer::ring_folder
