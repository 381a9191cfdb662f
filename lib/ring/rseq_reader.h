#pragma once

#include "lib/ring/reader.h"

namespace tracer::ring {

// Reads a ring in which everything below `head` is whole.
class RseqReader final : public Reader {
 public:
  using Reader::Reader;

  void begin_pass(Reach reach) override;
  bool read(std::span<char> window, Batch& batch) override;
  [[nodiscard]] bool has_full_subbuffer() const override;
  [[nodiscard]] uint64_t backlog() const override;

 private:
  [[nodiscard]] uint64_t subbuffer_of(uint64_t position) const;
  bool skip_overwritten(Batch& batch);
  void skip_damage(uint64_t from);

  uint64_t end_ = 0;
};

}  // namespace tracer::ring
