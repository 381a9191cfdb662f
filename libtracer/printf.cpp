#include <sys/mman.h>
#include <tracer/abi/event.h>
#include <tracer/abi/record.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>

#include "lib/base/memory.h"
#include "libtracer/emit.h"

namespace {

void emit_text(const void* handle, const char* text, void* caller) {
  const std::array<tracer_slice, 2> arguments{
      {{reinterpret_cast<uintptr_t>(text), TRACER_UNTIL_NUL}, /* the slack */ {}}};
  tracer::library::emit_from(handle, arguments.data(), reinterpret_cast<uintptr_t>(caller));
}

}  // namespace

void tracer_emit_printf(const void* handle, const char* format, ...) {
  const tracer::KeepErrno keep;
  std::array<char, 1024> text;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  if (length < static_cast<int>(text.size())) {
    emit_text(handle, length < 0 ? format : text.data(), __builtin_return_address(0));
    return;
  }

  // A long message takes pages of its own: malloc may be what this thread was interrupted in.
  // One that is cut at the limit is still too large, and so is counted as lost.
  const size_t size = std::min<size_t>(length, TRACER_MAX_EVENT_SIZE) + 1;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    emit_text(handle, text.data(), __builtin_return_address(0));
    return;
  }
  va_start(arguments, format);
  (void)vsnprintf(static_cast<char*>(pages), size, format, arguments);
  va_end(arguments);
  emit_text(handle, static_cast<char*>(pages), __builtin_return_address(0));
  munmap(pages, size);
}
