#include "lib/sink/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

namespace tracer::sink {

OutputFile::OutputFile(const Options& folder, std::string subfolder, std::string name)
    : folder_(folder), subfolder_(std::move(subfolder)), name_(std::move(name)) {}

Fd OutputFile::open_subfolder() const {
  return Fd(openat(folder_.destination.get(), subfolder_.c_str(),
                   O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Only what an earlier consumer could have made: no link to a stranger's file, and no pipe to wait
// on.
Fd OutputFile::reopen() const {
  const ActAs owner(folder_.owner);
  Fd file(openat(open_subfolder().get(), name_.c_str(),
                 O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  const bool is_ours = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                       (status.st_nlink == 1 || status.st_uid == folder_.owner.uid);
  return is_ours ? std::move(file) : Fd();
}

void OutputFile::resume(std::string name, uint64_t size) {
  switch_to(std::move(name), size == 0);
  if (size == 0) return;
  fd_ = reopen();
  if (fd_) truncate(size);
}

void OutputFile::create() {
  if (folder_.resumes) fd_ = reopen();
  if (fd_) {
    inherited_ = std::max<off_t>(lseek(fd_.get(), 0, SEEK_END), 0);
    return;
  }
  const ActAs owner(folder_.owner);
  mkdirat(folder_.destination.get(), subfolder_.c_str(), 0770);
  const Fd parent = open_subfolder();
  if (parent) {
    fd_.reset(openat(parent.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660));
  }
  if (!fd_) fail_errno("cannot create {}", in_quotes(name_));
}

void OutputFile::append(std::string_view head, std::string_view body) {
  if (!fd_) create();
  if (size_ + head.size() + body.size() > inherited_) {
    const std::array<iovec, 2> parts{{{const_cast<char*>(head.data()), head.size()},
                                      {const_cast<char*>(body.data()), body.size()}}};
    const ssize_t written =
        pwritev(fd_.get(), parts.data(), parts.size(), static_cast<off_t>(size_));
    // After a short write, going over it again either finishes it or gives the reason.
    if (static_cast<size_t>(written) != head.size() + body.size() &&
        !(write_at(fd_.get(), head, size_) && write_at(fd_.get(), body, size_ + head.size()))) {
      truncate(size_);
      fail_errno("cannot write {}", in_quotes(name_));
    }
  }
  size_ += head.size() + body.size();
}

void OutputFile::truncate(uint64_t size) {
  const KeepErrno keep;
  size_ = size;
  // If this fails too, the next append writes over the remains.
  [[maybe_unused]] const int result =
      ftruncate(fd_.get(), static_cast<off_t>(std::max(size, inherited_)));
}

void OutputFile::switch_to(std::string name, bool replaces) {
  name_ = std::move(name);
  fd_.reset();
  size_ = inherited_ = 0;
  if (!replaces) return;
  const ActAs owner(folder_.owner);
  // If this fails, so does create(), which reports it.
  unlinkat(open_subfolder().get(), name_.c_str(), 0);
}

}  // namespace tracer::sink
