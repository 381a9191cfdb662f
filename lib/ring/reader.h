#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "lib/ring/layout.h"
#include "lib/ring/record_shapes.h"

namespace tracer::ring {

// A reader copies into a window of this size, which holds any record and stays in the CPU's cache.
constexpr size_t window_size = TRACER_MAX_EVENT_SIZE + 4096;

enum class Reach {
  full_subbuffers,
  committed,   // a flush: also what lies in the sub-buffer being filled
  everything,  // a stop: also gives up on writers that do not finish
};

// Checked records in their trace form, with what went missing before them. May hold no record.
struct Batch {
  std::string_view records;
  uint64_t events = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;
  uint64_t lost_events = 0;
  uint64_t oversized_events = 0;
  uint64_t lost_packets = 0;
  uint64_t damaged_regions = 0;
};

// Moves the first records out of `batch`, with its losses: those that fit in `size` bytes and are
// not after `latest_time`. There may be none.
Batch take_front(Batch& batch, const ShapeTable& shapes, size_t size,
                 uint64_t latest_time = UINT64_MAX);

// Turns a counter that anyone can overwrite into increments that can be believed.
class CounterWatch {
 public:
  CounterWatch() = default;
  explicit CounterWatch(uint64_t now) : checked_at_(now) {}

  // Takes the counter's present value. False if it fell, or rose by more than one a nanosecond.
  bool observe(uint64_t value, uint64_t now);

  // What has not been taken yet, up to a value that the counter once had.
  uint64_t take_until(uint64_t value);
  uint64_t take_all() { return take_until(observed_); }

  // The next take gives 0: what came before it is of no interest.
  void skip_to_next_take() { skips_ = true; }

 private:
  uint64_t taken_ = 0;
  uint64_t observed_ = 0;
  uint64_t checked_at_ = 0;
  bool skips_ = false;
};

// Where one ring lies in the consumer's memory.
struct RingView {
  Geometry geometry;
  Control* control;
  const char* data;
  const SharedShapes* shapes;
  uint64_t (*clock)();
  uint64_t created;  // no record is older
};

// How long a flush or a snapshot waits for a record that is being written.
constexpr uint64_t writer_timeout = 250'000'000;

// The consumer's end of one ring.
class Reader {
 public:
  explicit Reader(const RingView& ring);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  // All that another reader needs to go on from here.
  struct Cursor {
    uint64_t tail = 0;
    uint64_t last_time = 0;
    uint64_t passed_at = 0;
    uint64_t damaged_regions = 0;
    CounterWatch lost;
    CounterWatch oversized;
    std::optional<uint64_t> next_count;  // of an atomic ring
  };
  [[nodiscard]] virtual Cursor cursor() const;
  virtual void resume(const Cursor& cursor);

  // From now on, writers get back the room of what was read only by release_tail(), which must
  // come before the next pass.
  void hold_tail() { holds_tail_ = true; }
  void release_tail();

  // For a ring whose writers wait for room: waiting for one of them then costs the others no event.
  void set_blocking() { is_blocking_ = true; }

  // Fixes how far read() goes, so that a pass ends however fast the writers are.
  virtual void begin_pass(Reach reach) = 0;

  // Fills `batch`, whose records then lie in `window`. False if it is the last of the pass.
  virtual bool read(std::span<char> window, Batch& batch) = 0;

  // Whether a pass for full sub-buffers would find any.
  [[nodiscard]] virtual bool has_full_subbuffer() const = 0;

  // Whether a writer has reserved space that holds the reader up.
  [[nodiscard]] virtual bool awaits_writer() const { return false; }

  // A reader of a private copy of what the ring holds and this one has not read. Nothing is
  // consumed, and writers go on. What they overwrote is missing at the start, and is no loss.
  [[nodiscard]] std::unique_ptr<Reader> freeze();

 protected:
  struct Extent {
    uint64_t start;
    uint64_t end;
    uint64_t head;  // the word that stands for `end`
  };

  [[nodiscard]] virtual Extent find_unread() = 0;
  [[nodiscard]] virtual bool is_overwritten(uint64_t position) const = 0;
  // A reader of the same kind, for a copy that begins at `start`.
  [[nodiscard]] virtual std::unique_ptr<Reader> make_clone(const RingView& copy,
                                                           uint64_t start) const = 0;

  // For a frozen reader: copies a stretch of the ring anew.
  void copy_again(uint64_t start, uint64_t end);
  [[nodiscard]] bool is_frozen() const { return copy_ != nullptr; }
  // Whether the writers that were at work in the copy have had time enough to finish.
  [[nodiscard]] bool has_waited_for_writers() const;

  // Call after loading the head: no record below it is later than the result.
  uint64_t read_clock();
  void observe_counters(Reach reach, uint64_t now);
  // Whether writers can have gone `distance` further since the last pass.
  [[nodiscard]] bool is_plausible(uint64_t distance, uint64_t now) const;
  // Adds the losses that no record has accounted for, if the pass is a flush. Returns false.
  bool finish_pass(Batch& batch);
  void move_tail(uint64_t position);

  RingView ring_;
  uint64_t tail_ = 0;
  uint64_t last_time_;
  uint64_t latest_time_ = 0;  // no record of this pass can be later
  uint64_t passed_at_;
  uint64_t damaged_regions_ = 0;
  Reach reach_ = Reach::full_subbuffers;
  bool is_blocking_ = false;
  CounterWatch lost_;
  CounterWatch oversized_;

 private:
  struct Copy {
    Control control{};
    std::unique_ptr<char[]> data;
    const char* original = nullptr;
    uint64_t made = 0;
  };

  uint64_t copy_intact(const Extent& extent, char* into) const;

  std::unique_ptr<Copy> copy_;
  bool holds_tail_ = false;
};

}  // namespace tracer::ring
