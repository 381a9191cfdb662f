#include "libtracer/rcu.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

#include "libtracer/vector.h"

namespace tracer::library {
namespace {

// Nothing tells us when a thread ends, because a thread-specific destructor may call malloc.
// Instead a later thread takes over the records of those that the kernel no longer knows.
struct alignas(64) Reader {
  uint32_t sections;
  uint64_t owner;  // the process's id above the thread's; 0 if the record is free
};

struct Retired {
  void* object;
  void (*destroy)(void*);
};

// Each block has twice the records of the one before, and is never unmapped.
constexpr size_t first_block_size = 64;
std::array<Reader, first_block_size> first_block;
constinit std::array<Reader*, 17> blocks{first_block.data()};

Reader shared_reader;  // changed atomically, which also orders it without membarrier
bool has_membarrier = false;

Vector<Retired> waiting;         // for a grace period to begin
Vector<Retired> in_grace;        // for `holdouts`
Vector<const Reader*> holdouts;  // in a section when the grace period began, and ever since

// The first reader for which `visit` is true, if any.
template <typename Visit>
Reader* find_reader(Visit visit) {
  for (size_t index = 0; index < blocks.size(); ++index) {
    Reader* block = load_acquire(blocks[index]);
    if (block == nullptr) break;
    for (Reader& reader : std::span(block, first_block_size << index)) {
      if (visit(reader)) return &reader;
    }
  }
  return nullptr;
}

uint64_t this_thread() { return static_cast<uint64_t>(getpid()) << 32U | gettid(); }

bool change_owner(Reader& reader, uint64_t from, uint64_t to) {
  return load_relaxed(reader.owner) == from &&
         __atomic_compare_exchange_n(&reader.owner, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_RELAXED);
}

// A record with another process's id was taken between vfork and exec, and its parent now uses it.
bool has_ended(uint64_t owner, pid_t process) {
  return static_cast<pid_t>(owner >> 32U) == process &&
         syscall(SYS_tgkill, process, static_cast<uint32_t>(owner), 0) != 0 && errno == ESRCH;
}

// Returns whether a quarter of the records are free now, which keeps the cost per thread constant.
bool free_ended_readers() {
  const pid_t process = getpid();
  size_t all = 0;
  size_t free = 0;
  find_reader([&](Reader& reader) {
    const uint64_t owner = load_relaxed(reader.owner);
    ++all;
    if (owner == 0 || (has_ended(owner, process) && change_owner(reader, owner, 0))) ++free;
    return false;
  });
  return 4 * free >= all;
}

void add_block() {
  Reader** next = std::ranges::find_if(
      blocks, [](Reader* const& block) { return load_acquire(block) == nullptr; });
  if (next == blocks.end()) return;
  const size_t size = sizeof first_block << (next - blocks.begin());
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Reader* none = nullptr;
  if (memory != MAP_FAILED &&
      !__atomic_compare_exchange_n(next, &none, static_cast<Reader*>(memory), false,
                                   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
    munmap(memory, size);
  }
}

Reader* take_reader() {
  const KeepErrno keep;
  const auto take = [self = this_thread()](Reader& reader) {
    return change_owner(reader, 0, self);
  };
  if (Reader* reader = find_reader(take)) return reader;
  if (!free_ended_readers()) add_block();
  return find_reader(take);
}

// Pairs with the compiler fences in enter_read_section and leave_read_section.
bool fence_all_threads() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return !has_membarrier || syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

// A busy thread is in a section most of the time, so a single check would rarely find it outside.
bool is_quiescent(const Reader* reader) {
  for (int look = 0; look < 1000; ++look) {
    if (load_relaxed(reader->sections) == 0) return true;
  }
  return false;
}

// A thread may end inside a section, after siglongjmp.
bool holds_nothing(const Reader* reader) {
  const uint64_t owner = load_relaxed(reader->owner);
  return is_quiescent(reader) ||
         (reader != &shared_reader && (owner == 0 || has_ended(owner, getpid())));
}

bool begin_grace_period() {
  if (!fence_all_threads()) return false;
  if (restartable_area != 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, 0, 0) != 0) {
    return false;
  }
  holdouts.release();
  holdouts.push_back(&shared_reader);
  find_reader(
      [](const Reader& reader) { return !is_quiescent(&reader) && !holdouts.push_back(&reader); });
  if (holdouts.failed()) return false;
  std::swap(waiting, in_grace);
  return true;
}

}  // namespace

constinit ptrdiff_t restartable_area = 0;

ReaderRegistration::ReaderRegistration() {
  if (thread_state.sections != nullptr) return;
  // A search that fails makes many system calls, so it is repeated only now and then.
  const bool tries = has_membarrier && thread_state.registrations++ % 65536 == 0;
  if (Reader* reader = tries ? take_reader() : nullptr) {
    store_relaxed(reader->sections, 0U);
    signal_fence();
    thread_state.sections = &reader->sections;
    return;
  }
  is_shared_ = true;
  __atomic_fetch_add(&shared_reader.sections, 1, __ATOMIC_SEQ_CST);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  thread_state.sections = &thread_state.unwatched_sections;
}

ReaderRegistration::~ReaderRegistration() {
  if (!is_shared_) return;
  thread_state.sections = nullptr;
  __atomic_fetch_sub(&shared_reader.sections, 1, __ATOMIC_SEQ_CST);
}

void initialize_rcu() {
  has_membarrier = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ, 0, 0) == 0)
    restartable_area = arch::rseq::find_area();
}

void forget_other_readers_after_fork() {
  find_reader([](Reader& reader) {
    if (&reader.sections == thread_state.sections) {
      reader.owner = this_thread();
    } else if (reader.owner != 0) {
      reader = {};
    }
    return false;
  });
  // A signal handler may have forked, inside an event.
  if (thread_state.sections != &thread_state.unwatched_sections) shared_reader.sections = 0;
}

void retire(void* object, void (*destroy)(void*)) { waiting.push_back({object, destroy}); }

bool reclaim() {
  if (in_grace.empty() && (waiting.empty() || !begin_grace_period())) return !waiting.empty();
  holdouts.erase_if(holds_nothing);
  if (!holdouts.empty() || !fence_all_threads()) return true;
  for (const Retired& retired : in_grace) retired.destroy(retired.object);
  in_grace.release();
  return !waiting.empty();
}

}  // namespace tracer::library
