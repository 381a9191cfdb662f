#pragma once

#include <optional>
#include <string>

namespace tracer {

// Where the version 2 hierarchy is mounted. A cgroup's id is the inode number of its folder.
std::optional<std::string> cgroup_root();

bool is_cgroup_folder(const std::string& path);

}  // namespace tracer
