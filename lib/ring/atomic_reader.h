#pragma once

#include <optional>

#include "lib/ring/reader.h"

namespace tracer::ring {

// Reads a ring whose writers claim space first and may never fill it. A frame counts only if its
// checksum holds; the counts in the claims say exactly how many did not.
class AtomicReader final : public Reader {
 public:
  using Reader::Reader;

  [[nodiscard]] Cursor cursor() const override;
  void resume(const Cursor& cursor) override;
  void begin_pass(Reach reach) override;
  bool read(std::span<char> window, Batch& batch) override;
  [[nodiscard]] bool has_full_subbuffer() const override;
  [[nodiscard]] bool awaits_writer() const override { return stuck_at_ == tail_; }

 private:
  enum class Found { frame, nothing, no_room };

  [[nodiscard]] Extent find_unread() override;
  [[nodiscard]] bool is_overwritten(uint64_t position) const override;
  [[nodiscard]] std::unique_ptr<Reader> make_clone(const RingView& copy,
                                                   uint64_t start) const override;

  // Bytes written and not yet read.
  [[nodiscard]] uint64_t backlog() const;
  Found copy_frame(uint64_t position, std::span<char> room, tracer_frame& frame) const;
  size_t adopt(const tracer_frame& frame, const ShapeTable& shapes, char* record, Batch& batch);
  void count_missing(uint64_t claim, Batch& batch);
  bool skip_overwritten(Batch& batch);
  bool gives_up_waiting();
  [[nodiscard]] uint64_t find_frame(uint64_t position, std::span<char> room) const;
  bool repair_copy(uint64_t hole_end, std::span<char> room);

  uint64_t end_ = 0;
  uint64_t end_claim_ = 0;
  std::optional<uint64_t> next_count_ = 0;  // unknown after an overwrite or damage
  std::optional<uint64_t> stuck_at_;
  uint64_t stuck_since_ = 0;
  uint64_t stuck_end_ = 0;  // everything below was claimed before `stuck_since_`
};

}  // namespace tracer::ring
