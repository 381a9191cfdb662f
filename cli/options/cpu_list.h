#pragma once

#include <sched.h>
#include <sys/types.h>

#include <string>

namespace tracer::cli {

// As in "0-3,8".
cpu_set_t parse_cpu_list(const std::string& text, std::string_view option);

// Every thread that it has, and so all that it starts later.
void confine_process(pid_t process, const cpu_set_t& cpus);

}  // namespace tracer::cli
