#include "lib/trackers/paged_array.h"

#include <sys/mman.h>

#include "lib/base/error.h"

namespace tracer::trackers {

// Memory is taken only as it is touched, and in huge pages that costs a fraction of the time.
PageCache::PageCache(size_t memory_bytes, std::shared_ptr<PageFile> file)
    : slots_(memory_bytes / page_size), file_(std::move(file)) {
  void* memory =
      mmap(nullptr, memory_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_errno("cannot allocate {}", format_size(memory_bytes));
  madvise(memory, memory_bytes, MADV_HUGEPAGE);
  for (size_t index = 0; index < slots_.size(); ++index)
    slots_[index].bytes = static_cast<char*>(memory) + index * page_size;
}

PageCache::~PageCache() { munmap(slots_.front().bytes, slots_.size() * page_size); }

void PageCache::write_back(Slot& slot) {
  if (!std::exchange(slot.has_changed, false)) return;
  if (slot.number >= in_file_.size()) in_file_.resize(slot.number + 1, unwritten);
  uint32_t& page = in_file_[slot.number];
  if (page == unwritten) {
    page = file_->add({slot.bytes, page_size});
  } else {
    file_->write(page, {slot.bytes, page_size});
  }
}

void PageCache::replace(Slot& slot, uint64_t number) {
  write_back(slot);
  if (number < in_file_.size() && in_file_[number] != unwritten)
    file_->read(in_file_[number]).copy(slot.bytes, page_size);
  slot.number = number;
}

void PageCache::archive(Archive& archive) {
  for (Slot& slot : slots_) write_back(slot);
  archive(in_file_);
}

void refuse_more_items() {
  fail("the trace has over {} changes of state; analyze a part of it, such as one chunk",
       UINT32_MAX);
}

}  // namespace tracer::trackers
