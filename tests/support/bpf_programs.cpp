#include "tests/support/bpf_programs.h"

#include <fmt/core.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "tests/support/process.h"

namespace tracer::test {
namespace {

// Asks for the id after the one before, since opening a program would keep it alive.
bool is_loaded(uint32_t id) {
  bpf_attr request;
  memset(&request, 0, sizeof request);
  request.start_id = id - 1;
  return syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof request) == 0 &&
         request.next_id == id;
}

}  // namespace

BpfPrograms programs_held_by(pid_t pid) {
  constexpr std::string_view label = "prog_id:";
  BpfPrograms programs;
  for (const auto& file :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/fdinfo", pid))) {
    for (const std::string& line : split(read_file(file.path()).value_or(""), '\n')) {
      if (line.starts_with(label)) programs.insert(std::stoul(line.substr(label.size())));
    }
  }
  return programs;
}

size_t count_loaded(const BpfPrograms& programs) {
  return std::count_if(programs.begin(), programs.end(), is_loaded);
}

bool eventually_unloaded(const BpfPrograms& programs) {
  return eventually([&] { return std::none_of(programs.begin(), programs.end(), is_loaded); },
                    default_timeout_ns + programs.size() * second / 2);
}

}  // namespace tracer::test
