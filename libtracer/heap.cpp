#include "libtracer/heap.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <span>
#include <utility>

namespace tracer::library {
namespace {

// The project's own sanitized build needs blocks that the sanitizer knows.
#ifdef TRACER_CHECKS_ITSELF
constexpr bool uses_malloc = true;
#else
constexpr bool uses_malloc = false;
#endif

// A block up to this size is a power of two, cut from a slab. A larger one is a mapping.
constexpr size_t max_small_size = size_t{16} << 10U;

struct FreeBlock {
  FreeBlock* next;
};

pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
alignas(16) std::array<char, size_t{128} << 10U> first_slab;  // saves most programs the mapping
constinit std::span<char> unused = first_slab;
std::array<FreeBlock*, std::bit_width(max_small_size)> free_lists;  // by the size's logarithm

void* map(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

size_t size_class(size_t size) { return std::bit_width(std::max<size_t>(size, 16) - 1); }

void* take_small(size_t index) {
  if (FreeBlock*& first = free_lists[index]) return std::exchange(first, first->next);
  const size_t size = size_t{1} << index;
  if (unused.size() < size) {
    void* slab = map(first_slab.size());
    if (slab == nullptr) return nullptr;
    unused = {static_cast<char*>(slab), first_slab.size()};
  }
  return std::exchange(unused, unused.subspan(size)).data();
}

}  // namespace

void* allocate(size_t size) {
  if (uses_malloc) return std::malloc(size);
  if (size > max_small_size) return map(size);
  lock_heap();
  void* block = take_small(size_class(size));
  unlock_heap();
  return block;
}

void deallocate(void* block, size_t size) {
  if (uses_malloc) return std::free(block);
  if (block == nullptr) return;
  if (size > max_small_size) {
    munmap(block, size);
    return;
  }
  lock_heap();
  FreeBlock*& first = free_lists[size_class(size)];
  static_cast<FreeBlock*>(block)->next = std::exchange(first, static_cast<FreeBlock*>(block));
  unlock_heap();
}

void lock_heap() { pthread_mutex_lock(&heap_lock); }

void unlock_heap() { pthread_mutex_unlock(&heap_lock); }

}  // namespace tracer::library
