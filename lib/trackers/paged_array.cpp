#include "lib/trackers/paged_array.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::trackers {
namespace {

// /tmp is often memory.
std::string scratch_folder() {
  const char* chosen = getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

[[noreturn]] void fail_scratch() {
  fail_errno("a long trace needs a temporary file, and TMPDIR names its folder; cannot use {}",
             in_quotes(scratch_folder()));
}

Fd open_scratch_file() {
  std::string path = scratch_folder() + "/tracer-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file || unlink(path.c_str()) != 0) fail_scratch();
  return file;
}

}  // namespace

// Memory is taken only as it is touched, and in huge pages that costs a fraction of the time.
PageCache::PageCache(size_t memory_bytes) : slots_(memory_bytes / page_size) {
  void* memory =
      mmap(nullptr, memory_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_errno("cannot allocate {}", format_size(memory_bytes));
  madvise(memory, memory_bytes, MADV_HUGEPAGE);
  for (size_t index = 0; index < slots_.size(); ++index)
    slots_[index].bytes = static_cast<char*>(memory) + index * page_size;
}

PageCache::~PageCache() { munmap(slots_.front().bytes, slots_.size() * page_size); }

void PageCache::replace(Slot& slot, uint64_t number) {
  if (slot.has_changed) {
    if (!file_) file_ = open_scratch_file();
    if (!write_at(file_.get(), {slot.bytes, page_size}, slot.number * page_size)) fail_scratch();
    pages_in_file_ = std::max(pages_in_file_, slot.number + 1);
  }
  slot.number = number;
  slot.has_changed = false;
  if (number < pages_in_file_ && pread(file_.get(), slot.bytes, page_size,
                                       static_cast<off_t>(number * page_size)) != page_size)
    fail_scratch();
}

void refuse_more_items() {
  fail("the trace has over {} changes of state; analyze a part of it, such as one chunk",
       UINT32_MAX);
}

}  // namespace tracer::trackers
