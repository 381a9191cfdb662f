#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "lib/base/archive.h"

namespace tracer::trackers {

// A map from integers that remembers where its recent keys are. The standard one divides and chases
// pointers at each look, and the analyses look several times an event.
template <typename Key, typename Value>
class CachedMap {
 public:
  using value_type = std::pair<const Key, Value>;

  CachedMap() = default;
  CachedMap(const CachedMap&) = delete;
  CachedMap& operator=(const CachedMap&) = delete;

  // Null if there is none. A value stays where it is until it is erased.
  Value* find(Key key) {
    value_type*& recent = recent_[place_of(key)];
    if (recent == nullptr || recent->first != key) [[unlikely]] {
      const auto found = all_.find(key);
      if (found == all_.end()) return nullptr;
      recent = &*found;
    }
    return &recent->second;
  }
  Value& operator[](Key key) {
    Value* found = find(key);
    return found != nullptr ? *found : all_[key];
  }
  // The value stays where it is. `to` must be free.
  void move(Key from, Key to) {
    recent_[place_of(from)] = nullptr;
    auto entry = all_.extract(from);
    entry.key() = to;
    all_.insert(std::move(entry));
  }
  void erase(Key key) {
    recent_[place_of(key)] = nullptr;
    all_.erase(key);
  }
  void clear() {
    recent_ = {};
    all_.clear();
  }
  void archive(Archive& archive) {
    recent_ = {};
    archive(all_);
  }

  [[nodiscard]] size_t size() const { return all_.size(); }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }

 private:
  static constexpr unsigned place_bits = 10;

  static size_t place_of(Key key) {
    return static_cast<uint64_t>(key) * 0x9e3779b97f4a7c15 >> (64 - place_bits);
  }

  std::unordered_map<Key, Value> all_;
  std::array<value_type*, 1U << place_bits> recent_{};
};

}  // namespace tracer::trackers
