#include "lib/base/trusted_path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;  // as in the kernel

// Each entry is opened before it is checked, so it cannot be swapped in between.
class PathWalk {
 public:
  PathWalk(uid_t user, mode_t mode) : user_(user), mode_(mode) {}

  // Makes nothing without `made`, as in the target of a link.
  Fd descend(Fd folder, fs::path shown, const fs::path& path, std::vector<fs::path>* made) {
    for (const fs::path& part : path) {
      if (part.empty()) continue;
      shown /= part;
      Fd entry = open_entry(folder, part);
      if (!entry && errno == ENOENT && made != nullptr) {
        if (mkdirat(folder.get(), part.c_str(), mode_) == 0) {
          made->push_back(shown);
        } else if (errno != EEXIST) {
          return {};
        }
        entry = open_entry(folder, part);
      }
      struct stat status {};
      if (!entry || fstat(entry.get(), &status) != 0) return {};
      folder = S_ISLNK(status.st_mode) ? follow(std::move(folder), entry, status.st_uid, shown)
                                       : std::move(entry);
      if (!folder) return {};
    }
    return open_folder(folder, ".");
  }

 private:
  // Asking for a folder first is what makes an automounter mount it.
  static Fd open_entry(const Fd& folder, const fs::path& name) {
    constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    const int found = openat(folder.get(), name.c_str(), flags | O_DIRECTORY);
    return Fd(found < 0 && errno == ENOTDIR ? openat(folder.get(), name.c_str(), flags) : found);
  }

  static Fd open_folder(const Fd& folder, const fs::path& name) {
    return Fd(openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }

  Fd follow(Fd folder, const Fd& link, uid_t owner, const fs::path& shown) {
    if (owner != 0 && owner != user_) {
      fail("{} is a link that belongs to user {}; name the folder that it leads to",
           in_quotes(shown.native()), owner);
    }
    if (++links_ > max_links) {
      errno = ELOOP;
      return {};
    }
    // The text of /proc/PID/root does not say where it leads.
    struct statfs system {};
    if (fstatfs(link.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      return open_folder(folder, shown.filename());
    }
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(link.get(), "", target.data(), target.size());
    if (size < 0) return {};
    target.resize(size);
    return descend(std::move(folder), shown.parent_path(), target, nullptr);
  }

  uid_t user_;
  mode_t mode_;
  int links_ = 0;
};

}  // namespace

Fd open_trusted_folder(const fs::path& path, uid_t user, mode_t mode, std::vector<fs::path>& made) {
  return PathWalk(user, mode).descend({}, {}, path, &made);
}

}  // namespace tracer
