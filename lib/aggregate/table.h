#pragma once

// The shared file in which applications keep one rule's aggregates. Lean.
//
//   header | index | keys | the cells of CPU 0 | of CPU 1 | ... | of threads without rseq
//
// A key is written to a new entry before the index names that, and never changes. So nobody waits
// for anybody, and a writer that is killed costs at most an entry that stays empty.

#include <tracer/abi/event.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "lib/base/memory.h"
#include "lib/filter/instruction.h"

namespace tracer::aggregate {

// Of this file's layout and hash. Programs of different ages share a table.
constexpr uint32_t table_version = 1;

// A key is a word that numbers the event type, and then its fields: a word for an integer, and for
// a text its first bytes, padded with NULs. Kernel programs make the same on their small stacks.
constexpr uint32_t max_key_fields = 4;
constexpr uint32_t max_text_words = 12;
constexpr uint32_t max_key_words = 2 * max_text_words + 3;
using Key = std::array<uint64_t, max_key_words>;

constexpr uint32_t words_of(const filter::Input& field) {
  if (field.type != TRACER_TYPE_CHAR) return 1;
  if (field.shape != TRACER_SHAPE_ARRAY) return max_text_words;
  return std::min(max_text_words, field.length / 8 + 1);
}

constexpr bool is_signed(const filter::Input& field) { return field.type <= TRACER_TYPE_I64; }

struct alignas(16) Cell {
  uint64_t count;
  uint64_t sum;
};

// A histogram has a cell for the negative values, and one for each width in bits from 0 to 64.
constexpr uint32_t bucket_count = 66;
constexpr uint32_t bucket_of(uint64_t value, bool is_signed) {
  return is_signed && static_cast<int64_t>(value) < 0 ? 0 : 1 + std::bit_width(value);
}

struct Geometry {
  uint32_t cpu_count;
  uint32_t capacity;  // of keys; a power of two, at most 4,096
  uint32_t cells_per_key;
  uint32_t key_fields;
  uint32_t has_value;
};

class Table {
 public:
  static constexpr uint32_t overflow = 0;  // the entry for the keys that found no room

  static size_t size(const Geometry& shape) {
    return cells_at(shape) + cpu_stride(shape) * (shape.cpu_count + 1);
  }
  static size_t cpu_stride(const Geometry& shape) {
    return whole_pages(sizeof(Cell) * shape.cells_per_key * (shape.capacity + 1));
  }

  Table() = default;
  Table(const Geometry& shape, void* memory)
      : geometry(shape),
        header_(static_cast<Header*>(memory)),
        keys_(reinterpret_cast<Key*>(static_cast<char*>(memory) + keys_at(shape))),
        cells_(reinterpret_cast<Cell*>(static_cast<char*>(memory) + cells_at(shape))),
        slot_mask_(2 * shape.capacity - 1) {}

  [[nodiscard]] uint32_t& active() const { return header_->active; }
  [[nodiscard]] uint32_t last_entry() const {
    return std::min(load_acquire(header_->entries), geometry.capacity);
  }
  [[nodiscard]] Key& key(uint32_t entry) const { return keys_[entry]; }
  [[nodiscard]] Cell* cells(uint32_t entry, uint32_t cpu = 0) const {
    return cells_ + cpu_stride(geometry) / sizeof(Cell) * cpu +
           size_t{entry} * geometry.cells_per_key;
  }

  // Gives up, with `overflow`, unless the key is in one of its first two places.
  [[gnu::always_inline]] [[nodiscard]] uint32_t find_quickly(
      std::span<const uint64_t> wanted) const {
    const uint32_t place = hash(wanted);
    if (const uint32_t entry = load_acquire(slot(place)); holds(entry, wanted)) [[likely]]
      return entry;
    const uint32_t entry = load_acquire(slot(place + 1));
    return holds(entry, wanted) ? entry : overflow;
  }

  // Adds the key if it is new. Safe in a signal handler.
  [[nodiscard]] uint32_t entry_for(std::span<const uint64_t> wanted) const {
    uint32_t made = overflow;
    for (uint32_t place = hash(wanted), left = geometry.capacity; left != 0; ++place, --left) {
      uint32_t entry = load_acquire(slot(place));
      if (entry == 0) {
        if (made == overflow) made = new_entry(wanted);
        if (made == overflow || __atomic_compare_exchange_n(&slot(place), &entry, made, false,
                                                            __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
          return made;
      }
      if (holds(entry, wanted)) return entry;
    }
    return overflow;
  }

  Geometry geometry{};

 private:
  struct alignas(128) Header {
    uint32_t active;
    alignas(64) uint32_t entries;
  };

  static size_t whole_pages(size_t size) { return (size + 4095) / 4096 * 4096; }
  static size_t keys_at(const Geometry& shape) {
    return whole_pages(sizeof(Header) + sizeof(uint32_t) * 2 * shape.capacity);
  }
  static size_t cells_at(const Geometry& shape) {
    return whole_pages(keys_at(shape) + sizeof(Key) * (shape.capacity + 1));
  }

  // The top bits of a product by the golden ratio spread a run of numbers evenly.
  [[gnu::always_inline]] static uint32_t hash(std::span<const uint64_t> words) {
    uint64_t mixed = 0;
    for (const uint64_t word : words) mixed = (std::rotl(mixed, 29) + word) * 0x9e3779b97f4a7c15;
    return mixed >> 51U;
  }
  [[nodiscard]] uint32_t& slot(uint32_t place) const {
    return reinterpret_cast<uint32_t*>(header_ + 1)[place & slot_mask_];
  }

  // Any process may have written anything to the index.
  [[gnu::always_inline]] [[nodiscard]] bool holds(uint32_t entry,
                                                  std::span<const uint64_t> wanted) const {
    if (entry - 1 >= geometry.capacity) return false;
    const uint64_t* word = key(entry).data();
    for (const uint64_t one : wanted) {  // NOLINT(readability-use-anyofallof): it must be inlined
      if (one != load_relaxed(*word++)) return false;
    }
    return true;
  }

  [[nodiscard]] uint32_t new_entry(std::span<const uint64_t> wanted) const {
    if (last_entry() == geometry.capacity) return overflow;
    const uint32_t entry = __atomic_add_fetch(&header_->entries, 1, __ATOMIC_RELAXED);
    if (entry - 1 >= geometry.capacity) return overflow;
    std::ranges::copy(wanted, key(entry).begin());
    return entry;
  }

  Header* header_ = nullptr;
  Key* keys_ = nullptr;
  Cell* cells_ = nullptr;
  uint32_t slot_mask_ = 0;
};

}  // namespace tracer::aggregate
