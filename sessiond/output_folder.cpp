#include "sessiond/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

namespace tracer::sessiond {

OutputFolder::OutputFolder(const std::filesystem::path& path, Credentials owner)
    : path_(path.has_filename() ? path : path.parent_path()), owner_(std::move(owner)) {
  if (!path_.is_absolute()) fail("the output folder {} is not absolute", in_quotes(path.native()));
  try {
    const ActAs acting(owner_);
    make(path_);
    claim();
  } catch (...) {
    remove_made();
    throw;
  }
}

void OutputFolder::make(const std::filesystem::path& folder) {
  int result = mkdir(folder.c_str(), 0770);
  if (result != 0 && errno == ENOENT && folder.has_relative_path()) {
    make(folder.parent_path());
    result = mkdir(folder.c_str(), 0770);
  }
  if (result == 0) {
    made_.push_back(folder);
  } else if (errno != EEXIST) {
    fail_errno("cannot create the output folder {}", in_quotes(path_.native()));
  }
}

void OutputFolder::claim() {
  const std::string shown = in_quotes(path_.native());
  fd_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd_) fail_errno("cannot open the output folder {}", shown);
  if (flock(fd_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    made_.clear();
    throw Taken(fmt::format("another session writes to {}; choose another folder with -o", shown));
  }
  for (const char* name : {"ust", "kernel", "metadata"}) {
    struct stat found {};
    if (fstatat(fd_.get(), name, &found, AT_SYMLINK_NOFOLLOW) == 0) {
      throw Taken(fmt::format("{} already holds a trace ('{}'); choose another folder with -o",
                              shown, name));
    }
  }
  // Only a try tells: root passes every permission check, even on /proc.
  if (mkdirat(fd_.get(), "ust", 0) != 0) fail_errno("cannot write to the output folder {}", shown);
  unlinkat(fd_.get(), "ust", AT_REMOVEDIR);
}

void OutputFolder::remove_made() noexcept {
  try {
    const ActAs acting(owner_);
    while (!made_.empty() && rmdir(made_.back().c_str()) == 0) made_.pop_back();
  } catch (const Error& error) {
    log_line(error.what());
  }
}

Fd OutputFolder::make_subfolder(const char* name) const {
  const ActAs acting(owner_);
  Fd folder;
  if (mkdirat(fd_.get(), name, 0770) == 0) {
    folder.reset(openat(fd_.get(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  if (!folder) fail_errno("cannot create {}", in_quotes((path_ / name).native()));
  return folder;
}

}  // namespace tracer::sessiond
