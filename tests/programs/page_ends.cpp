// Emits strings and sequences of each length up to 70, which end at each distance up to 50 from a
// page that cannot be read. Some of the strings lack their NUL.

#include <sys/mman.h>
#include <tracer/tracepoint.h>

#include <cstring>
#include <string_view>

TRACER_EVENT(page, string, (u8, length), (string, text), (u8, after));
TRACER_EVENT(page, bounded, (u8, length), (string, text), (u8, after));
TRACER_EVENT(page, sequence, (u8, length), (sequence(u8), bytes), (u8, after));

int main() {
  constexpr size_t page_size = 4096;
  char* page = static_cast<char*>(
      mmap(nullptr, 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return 1;
  for (int length = 0; length <= 70; ++length) {
    for (int gap = 0; gap <= 50; ++gap) {
      char* text = page + page_size - gap - length;
      memset(page, '!', page_size);
      for (int at = 0; at < length; ++at) text[at] = static_cast<char>('0' + at);
      TRACER_EMIT(page, bounded, length, std::string_view(text, length), 7);
      TRACER_EMIT(page, sequence, length, reinterpret_cast<const uint8_t*>(text), length, 7);
      if (gap == 0) continue;
      text[length] = '\0';
      TRACER_EMIT(page, string, length, text, 7);
    }
  }
  return 0;
}
