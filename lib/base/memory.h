#pragma once

// Access to memory that is unaligned, or shared with other threads and processes. Lean.

#include <cerrno>
#include <cstring>
#include <type_traits>

namespace tracer {

template <typename T>
T load_unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store_unaligned(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <typename T>
T load_relaxed(const T& shared) {
  T value{};
  __atomic_load(&shared, &value, __ATOMIC_RELAXED);
  return value;
}

template <typename T>
T load_acquire(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

template <typename T>
void store_relaxed(T& shared, std::type_identity_t<T> value) {
  __atomic_store(&shared, &value, __ATOMIC_RELAXED);
}

template <typename T>
void store_release(T& shared, std::type_identity_t<T> value) {
  __atomic_store_n(&shared, value, __ATOMIC_RELEASE);
}

// Orders this thread's accesses as its own signal handlers see them.
inline void signal_fence() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace tracer
