#include "lib/base/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>

namespace tracer {

std::optional<std::string> cgroup_root() {
  for (const char* path : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    if (is_cgroup_folder(path)) return path;
  }
  return std::nullopt;
}

bool is_cgroup_folder(const std::string& path) {
  struct statfs system {};
  return statfs((path + "/.").c_str(), &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

}  // namespace tracer
