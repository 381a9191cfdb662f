#pragma once

#include <algorithm>
#include <cstring>
#include <new>
#include <string_view>
#include <type_traits>

#include "libtracer/heap.h"

namespace tracer::library {

// A growing array, since the library has no C++ run time. It has no destructor, so that
// a global one is still there while other threads run through exit().
template <typename T>
class Vector {
  static_assert(std::is_trivially_copyable_v<T>);
  static constexpr size_t item_size = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

 public:
  bool append(const T* items, size_t count) {
    if (count > capacity_ - size_) {
      const size_t capacity = std::max({2 * capacity_, size_ + count, 256 / item_size});
      auto* grown = static_cast<T*>(allocate(capacity * item_size));
      if (grown == nullptr) {
        failed_ = true;
        return false;
      }
      std::copy_n(items_, size_, grown);
      deallocate(static_cast<void*>(items_), capacity_ * item_size);
      items_ = grown;
      capacity_ = capacity;
    }
    std::copy_n(items, count, end());
    size_ += count;
    return true;
  }
  bool push_back(const T& item) { return append(&item, 1); }

  template <typename Predicate>
  void erase_if(Predicate predicate) {
    size_ = std::remove_if(begin(), end(), predicate) - begin();
  }
  void erase_front(size_t count) { size_ = std::copy(begin() + count, end(), begin()) - begin(); }

  void release() {
    deallocate(static_cast<void*>(items_), capacity_ * item_size);
    *this = {};
  }

  [[nodiscard]] T* data() const { return items_; }
  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const { return items_[index]; }

  // Whether memory ran out since the last release().
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  T* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool failed_ = false;
};

using Bytes = Vector<char>;

inline std::string_view view(const Bytes& bytes) { return {bytes.data(), bytes.size()}; }

// Null if memory ran out.
template <typename T>
T* create() {
  static_assert(alignof(T) <= 16);
  void* memory = allocate(sizeof(T));
  return memory == nullptr ? nullptr : new (memory) T();
}

template <typename T>
void destroy(void* object) {
  static_cast<T*>(object)->~T();
  deallocate(object, sizeof(T));
}

}  // namespace tracer::library
