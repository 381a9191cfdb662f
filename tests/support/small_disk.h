#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <filesystem>
#include <string>

#include "lib/base/error.h"
#include "lib/base/fd.h"

namespace tracer::test {

// A file system that a test can fill. It is mounted in a namespace of the test's own, so the daemon
// must start after it.
class SmallDisk {
 public:
  static bool is_available() { return unshare(CLONE_NEWNS) == 0; }

  explicit SmallDisk(std::string folder) : folder_(std::move(folder)) {
    std::filesystem::create_directory(folder_);
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=64m") != 0)
      fail_errno("cannot mount {}", folder_);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(folder_.c_str(), MNT_DETACH); }

  void set_full(bool is_full) const {
    const std::string path = folder_ + "/filler";
    const Fd filler(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const std::string block(1U << 20U, 'x');
    while (is_full && write(filler.get(), block.data(), block.size()) > 0) continue;
    if (!is_full) unlink(path.c_str());
  }

 private:
  std::string folder_;
};

}  // namespace tracer::test
