#pragma once

// The sanitizers that the program was built with, whether or not the library was.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
[[gnu::weak, gnu::visibility("default")]] void __lsan_do_leak_check();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace tracer::library {

inline bool under_thread_sanitizer() { return &__tsan_acquire != nullptr; }
// The project's own sanitized build is there to check the paths that ordinary programs take.
inline bool under_leak_sanitizer() {
#ifdef TRACER_CHECKS_ITSELF
  return false;
#else
  return &__lsan_do_leak_check != nullptr;
#endif
}

}  // namespace tracer::library
