#pragma once

// What the two daemons share through memory. With it, sessions start, stop and take new events
// without an answer from the consumer. No application can reach it.

#include <string>
#include <string_view>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "lib/base/shared_mapping.h"

namespace tracer::consumer {

// Whether a set of rings is to record. Writers read a flag in the rings, where any of them can
// overwrite it, so the consumer repairs that flag from this word.
class RingSwitch {
 public:
  static constexpr size_t reserved_size = 64;

  [[nodiscard]] bool is_active() const { return (load_acquire(state_) & active_bit) != 0; }
  // How often the flag was found wrong.
  [[nodiscard]] uint32_t damage() const { return load_relaxed(damage_); }
  void forget_damage() { store_relaxed(damage_, 0); }

  // `exchange_flag` sets the flag in the rings, and returns what it was.
  template <typename ExchangeFlag>
  void set(bool active, ExchangeFlag exchange_flag) {
    const uint32_t before = __atomic_fetch_or(&state_, changing_bit, __ATOMIC_SEQ_CST);
    if (exchange_flag(active) != ((before & active_bit) != 0)) count_damage();
    store_release(state_, (before | changing_bit | active_bit) + 1 + (active ? active_bit : 0));
  }

  // Reads the state around the flag, as of a seqlock, so that a set() is not taken for damage.
  // A set() that overlaps a repair is put right by the call that follows its Wake.
  template <typename Rings>
  void repair(Rings& rings) {
    const uint32_t state = load_acquire(state_);
    const bool active = (state & active_bit) != 0;
    if ((state & changing_bit) != 0 || rings.is_active() == active || load_acquire(state_) != state)
      return;
    rings.set_active(active);
    count_damage();
  }

 private:
  static constexpr uint32_t active_bit = 1;
  static constexpr uint32_t changing_bit = 2;  // the bits above it count the changes

  void count_damage() { __atomic_fetch_add(&damage_, 1, __ATOMIC_RELAXED); }

  uint32_t state_ = 0;
  uint32_t damage_ = 0;
};

// A trace's declarations, as ring_folder::encode_declaration gives them. The session daemon appends
// one before any writer learns its id, so a consumer that has copied a record finds it here.
class DeclarationLog {
 public:
  // An empty file becomes an empty log.
  explicit DeclarationLog(Fd file);

  [[nodiscard]] int fd() const { return file_.get(); }
  void append(std::string_view bytes);
  [[nodiscard]] std::string read_from(uint64_t offset) const;

 private:
  [[nodiscard]] uint64_t& size() const { return header_.at<uint64_t>(0); }

  Fd file_;
  SharedMapping header_;
};

}  // namespace tracer::consumer
