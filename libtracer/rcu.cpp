#include "libtracer/rcu.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libtracer/vector.h"

namespace tracer::library {
namespace {

using Reader = struct urcu_bp_reader;

// Every reader slot of liburcu's that a probe has used. liburcu reuses slots and keeps them mapped.
struct ReaderPage {
  std::array<const Reader*, 511> readers;
  ReaderPage* next;
};

struct Retired {
  void* object;
  void (*destroy)(void*);
};

ReaderPage first_page;
Vector<Retired> waiting;         // for a grace period to begin
Vector<Retired> in_grace;        // for `holdouts`
Vector<const Reader*> holdouts;  // in a section when the grace period began, and ever since

ReaderPage* page_after(ReaderPage& page) {
  ReaderPage* next = load_acquire(page.next);
  if (next != nullptr) return next;
  void* memory =
      mmap(nullptr, sizeof(ReaderPage), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (__atomic_compare_exchange_n(&page.next, &next, static_cast<ReaderPage*>(memory), false,
                                  __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)) {
    return static_cast<ReaderPage*>(memory);
  }
  munmap(memory, sizeof(ReaderPage));
  return next;
}

// Pairs with the compiler barriers in urcu_bp_read_lock and urcu_bp_read_unlock.
bool fence_all_threads() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return urcu_bp_has_sys_membarrier == 0 ||
         syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

// A busy thread is in a section most of the time, so a single check would rarely find it outside.
bool is_quiescent(const Reader* reader) {
  for (int look = 0; look < 1000; ++look) {
    if ((load_relaxed(reader->ctr) & URCU_BP_GP_CTR_NEST_MASK) == 0) return true;
  }
  return false;
}

bool begin_grace_period() {
  if (!fence_all_threads()) return false;
  holdouts.release();
  for (const ReaderPage* page = &first_page; page != nullptr; page = load_acquire(page->next)) {
    for (const Reader* const& slot : page->readers) {
      const Reader* reader = load_acquire(slot);
      if (reader != nullptr && !is_quiescent(reader) && !holdouts.push_back(reader)) return false;
    }
  }
  std::swap(waiting, in_grace);
  return true;
}

}  // namespace

bool register_reader() {
  const KeepErrno keep;
  urcu_bp_register_thread();
  const Reader* self = URCU_TLS(urcu_bp_reader);
  for (ReaderPage* page = &first_page; page != nullptr; page = page_after(*page)) {
    for (const Reader*& slot : page->readers) {
      const Reader* found = load_relaxed(slot);
      if (found == self ||
          (found == nullptr && __atomic_compare_exchange_n(&slot, &found, self, false,
                                                           __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))) {
        thread_state.reader = self;
        return true;
      }
    }
  }
  return false;
}

void retire(void* object, void (*destroy)(void*)) { waiting.push_back({object, destroy}); }

bool reclaim() {
  // At exit liburcu unmaps the readers, unless a thread is still registered.
  if (!waiting.empty() || !in_grace.empty()) urcu_bp_register_thread();
  if (in_grace.empty() && (waiting.empty() || !begin_grace_period())) return !waiting.empty();
  holdouts.erase_if(is_quiescent);
  if (!holdouts.empty() || !fence_all_threads()) return true;
  for (const Retired& retired : in_grace) retired.destroy(retired.object);
  in_grace.release();
  return !waiting.empty();
}

}  // namespace tracer::library
