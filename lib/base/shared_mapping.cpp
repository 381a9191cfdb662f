#include "lib/base/shared_mapping.h"

#include <sys/mman.h>

#include "lib/base/error.h"
#include "lib/base/units.h"

namespace tracer {

SharedMapping::SharedMapping(int fd, size_t size, uint64_t offset, Access access)
    : base_(mmap(nullptr, size, access == Access::read ? PROT_READ : PROT_READ | PROT_WRITE,
                 access == Access::copy ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED, fd,
                 static_cast<off_t>(offset))),
      size_(size) {
  if (base_ == MAP_FAILED) fail_errno("cannot map {} of buffers", format_size(size));
  madvise(base_, size, MADV_DONTDUMP);
}

SharedMapping::~SharedMapping() { munmap(base_, size_); }

}  // namespace tracer
