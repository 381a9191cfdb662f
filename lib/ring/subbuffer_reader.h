#pragma once

#include "lib/ring/reader.h"

namespace tracer::ring {

// Reads a ring of sub-buffers that hold records in their trace form.
class SubbufferReader : public Reader {
 public:
  using Reader::Reader;

  void begin_pass(Reach reach) override;
  bool read(std::span<char> window, Batch& batch) override;
  [[nodiscard]] bool has_full_subbuffer() const override;

 protected:
  // How much of what lies between the tail and `wanted` is whole. In an rseq ring, all of it.
  virtual uint64_t whole_below(uint64_t wanted) { return wanted; }
  [[nodiscard]] uint64_t subbuffer_of(uint64_t position) const;

 private:
  [[nodiscard]] Extent find_unread() override;
  [[nodiscard]] bool is_overwritten(uint64_t position) const override;
  [[nodiscard]] std::unique_ptr<Reader> make_clone(const RingView& copy,
                                                   uint64_t start) const override;
  bool skip_overwritten(Batch& batch);
  void skip_damage(uint64_t from);

  uint64_t end_ = 0;
};

}  // namespace tracer::ring
