#include "lib/analysis/model/paged_array.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::analysis {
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

void PageCache::replace(Slot& slot, uint64_t number) {
  if (slot.has_changed) {
    if (!file_) file_ = open_scratch_file();
    if (!write_at(file_.get(), {slot.bytes.data(), page_size}, slot.number * page_size))
      fail_scratch();
    pages_in_file_ = std::max(pages_in_file_, slot.number + 1);
  }
  slot.bytes.resize(page_size);
  slot.number = number;
  slot.has_changed = false;
  if (number < pages_in_file_ && pread(file_.get(), slot.bytes.data(), page_size,
                                       static_cast<off_t>(number * page_size)) != page_size)
    fail_scratch();
}

void refuse_more_items() {
  fail("the trace has over {} changes of state; analyze a part of it, such as one chunk",
       UINT32_MAX);
}

}  // namespace tracer::analysis
