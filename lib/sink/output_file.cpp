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
  const Fd parent = open_subfolder();
  if (!parent) return {};
  Fd file(openat(parent.get(), name_.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return {};
  struct stat status {};
  const bool is_ours = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                       (status.st_nlink == 1 || status.st_uid == folder_.owner.uid);
  errno = EPERM;
  return is_ours ? std::move(file) : Fd();
}

void OutputFile::resume(std::string name, uint64_t size) {
  switch_to(std::move(name), size == 0);
  size_ = size;
  if (size != 0) take_over();
}

// It may fail for a while, as for lack of descriptors.
bool OutputFile::take_over() {
  fd_ = reopen();
  struct stat status {};
  if (fd_ && fstat(fd_.get(), &status) == 0 && static_cast<uint64_t>(status.st_size) > size_)
    truncate(size_);
  return bool(fd_);
}

void OutputFile::remove_old() {
  const ActAs owner(folder_.owner);
  const Fd parent = open_subfolder();
  replaces_ = (!parent || unlinkat(parent.get(), name_.c_str(), 0) != 0) && errno != ENOENT;
}

void OutputFile::create() {
  if (size_ != 0) {
    if (!take_over()) fail_errno("cannot open {}", in_quotes(name_));
    return;
  }
  if (replaces_) remove_old();
  if (folder_.resumes && !replaces_) fd_ = reopen();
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
  if (size == 0 && inherited_ == 0) return switch_to(name_, true);
  // If this fails too, the next append writes over the remains.
  [[maybe_unused]] const int result =
      ftruncate(fd_.get(), static_cast<off_t>(std::max(size, inherited_)));
}

void OutputFile::replace(std::string_view bytes) {
  OutputFile next(folder_, subfolder_, "");
  next.switch_to("." + name_, true);
  next.append(bytes);
  const ActAs owner(folder_.owner);
  const Fd parent = open_subfolder();
  if (renameat(parent.get(), next.name_.c_str(), parent.get(), name_.c_str()) != 0) {
    next.truncate(0);
    fail_errno("cannot replace {}", in_quotes(name_));
  }
  fd_ = std::move(next.fd_);
  size_ = next.size_;
  inherited_ = 0;
}

bool OutputFile::is_lost() {
  struct stat status {};
  if (!fd_ && (size_ == 0 || !take_over())) return size_ != 0 && errno != EMFILE && errno != ENFILE;
  return fstat(fd_.get(), &status) == 0 &&
         (status.st_nlink == 0 || static_cast<uint64_t>(status.st_size) < size_);
}

void OutputFile::switch_to(std::string name, bool replaces) {
  name_ = std::move(name);
  fd_.reset();
  size_ = inherited_ = 0;
  replaces_ = false;
  if (replaces) remove_old();
}

}  // namespace tracer::sink
