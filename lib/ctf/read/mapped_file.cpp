#include "lib/ctf/read/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::ctf {

MappedFile::MappedFile(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail_errno("cannot read {}", in_quotes(path));
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file", in_quotes(path));
  size_ = status.st_size;
  void* base = mmap(nullptr, size_ + getpagesize(), PROT_READ,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) fail_errno("cannot map {}", in_quotes(path));
  base_ = static_cast<char*>(base);
  if (size_ != 0 &&
      mmap(base, size_, PROT_READ, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    const int error = errno;
    munmap(base_, size_ + getpagesize());
    throw SystemError("cannot map " + in_quotes(path), error);
  }
}

std::shared_ptr<MappedFile> MappedFile::copy_of(std::string_view bytes) {
  void* base = mmap(nullptr, bytes.size() + getpagesize(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail_errno("cannot map {}", format_size(bytes.size()));
  std::shared_ptr<MappedFile> copy(new MappedFile());
  copy->base_ = static_cast<char*>(base);
  copy->size_ = bytes.copy(copy->base_, bytes.size());
  copy->released_ = SIZE_MAX;  // since it could not be read in again
  return copy;
}

MappedFile::~MappedFile() { munmap(base_, size_ + getpagesize()); }

void MappedFile::done_below(size_t offset) {
  const size_t boundary = std::min(offset, size_) & -(2 * mebibyte);
  const size_t released = released_;
  if (boundary <= released) return;
  madvise(base_ + released, boundary - released, MADV_DONTNEED);
  released_ = boundary;
}

}  // namespace tracer::ctf
