#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracer::cli {

// These take a version 2 cgroup's folder, or its name as /proc/PID/cgroup gives it.

// That name.
std::string read_cgroup_name(const std::string& text);
// Its id and those of the cgroups below it. A number stands for itself.
std::vector<uint64_t> read_cgroup_ids(const std::string& text);

}  // namespace tracer::cli
