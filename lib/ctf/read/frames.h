#pragma once

// A compressed stream file is a run of zstd frames, each with one or more whole packets.

#include <string>
#include <string_view>

#include "lib/base/units.h"
#include "lib/ctf/read/decoder.h"

namespace tracer::ctf {

constexpr size_t max_frame_size = 64 * mebibyte;

struct Frame {
  [[nodiscard]] std::string_view bytes() const {
    return {storage.data(), storage.size() - read_slack};
  }

  uint64_t end = 0;        // in the file; after damage, where the next may begin
  std::string error = {};  // if it is damaged, and then it has no bytes
  bool is_cut = false;     // the file ends first
  std::string storage = std::string(read_slack, '\0');
};

// If only its start is `wanted`, the rest is neither decompressed nor checked.
Frame read_frame(std::string_view file, uint64_t offset, size_t wanted = SIZE_MAX);

}  // namespace tracer::ctf
