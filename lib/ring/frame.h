#pragma once

// Claims and frames of the atomic ring, for its writers and its reader. Lean.

#include "lib/arch/rseq.h"
#include "lib/ring/layout.h"

namespace tracer::ring {

using arch::rseq::Piece;

constexpr uint64_t frame_unit = 8;
constexpr uint64_t claim_count_mask = (uint64_t{1} << TRACER_CLAIM_COUNT_BITS) - 1;

constexpr uint64_t frame_size(uint64_t record_size) {
  return sizeof(tracer_frame) + round_up(record_size, frame_unit);
}

constexpr uint64_t claim_after(uint64_t claim, uint64_t size) {
  return ((claim & ~claim_count_mask) + (size / frame_unit << TRACER_CLAIM_COUNT_BITS)) |
         ((claim + 1) & claim_count_mask);
}

// A claim holds only the low 43 bits of its position.
constexpr uint64_t claim_position(uint64_t claim) {
  return (claim >> TRACER_CLAIM_COUNT_BITS) * frame_unit;
}

// How far the claim lies past `position`, which may be negative.
constexpr int64_t claim_distance(uint64_t claim, uint64_t position) {
  constexpr unsigned unused_bits = TRACER_CLAIM_COUNT_BITS - 3;
  return static_cast<int64_t>((claim_position(claim) - position) << unused_bits) >> unused_bits;
}

class Checksum {
 public:
  void add(uint64_t word) { state_ = (std::rotl(state_, 29) ^ word) * 0x9e3779b97f4a7c15; }
  [[nodiscard]] uint64_t seal(uint32_t record_size) const {
    return ((state_ ^ state_ << 32U) & ~uint64_t{UINT32_MAX}) | record_size;
  }

 private:
  uint64_t state_ = 1;
};

// Fills a claimed frame. The checksum is of what the writer meant, not of what the ring holds: a
// writer that was given up for dead may wake a lap later and write over this frame.
class FrameWriter {
 public:
  FrameWriter(char* data, uint64_t size, uint64_t claim)
      : words_(reinterpret_cast<uint64_t*>(data)),
        mask_(size / frame_unit - 1),
        first_(claim >> TRACER_CLAIM_COUNT_BITS),
        next_(first_ + 1) {
    append_word(claim);
  }

  void append_word(uint64_t word) {
    checksum_.add(word);
    store_relaxed(words_[next_++ & mask_], word);
  }

  void append(Piece piece) {
    const auto* bytes = static_cast<const uint8_t*>(piece.data);
    size_t at = 0;
    for (; piece.size - at >= frame_unit; at += frame_unit) {
      const uint64_t word = bytes == nullptr ? 0 : load_unaligned<uint64_t>(bytes + at);
      const bool has_nul = ((word - 0x0101010101010101) & ~word & 0x8080808080808080) != 0;
      if (piece.is_text && has_nul) break;
      append_word(pending_ | word << pending_bits_);
      pending_ = pending_bits_ == 0 ? 0 : word >> (64 - pending_bits_);
    }
    for (; at < piece.size; ++at) {
      const uint8_t byte = bytes == nullptr ? 0 : load_relaxed(bytes[at]);
      pending_ |= static_cast<uint64_t>(piece.is_text && byte == 0 ? '#' : byte) << pending_bits_;
      pending_bits_ = (pending_bits_ + 8) % 64;
      if (pending_bits_ == 0) {
        append_word(pending_);
        pending_ = 0;
      }
    }
  }

  // Pairs with the reader's acquiring load of the seal.
  void commit(uint32_t record_size) {
    if (pending_bits_ != 0) append_word(pending_);
    store_release(words_[first_ & mask_], checksum_.seal(record_size));
  }

 private:
  uint64_t* words_;
  uint64_t mask_;
  uint64_t first_;
  uint64_t next_;
  uint64_t pending_ = 0;
  unsigned pending_bits_ = 0;
  Checksum checksum_;
};

}  // namespace tracer::ring
