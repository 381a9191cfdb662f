#include "cli/process/process.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  reader.reset(ends[0]);
  writer.reset(ends[1]);
}

std::string read_to_end(const Fd& source) {
  std::string text;
  std::array<char, 4096> block{};
  for (;;) {
    const ssize_t size = read(source.get(), block.data(), block.size());
    if (size == 0) return text;
    if (size > 0) {
      text.append(block.data(), size);
    } else if (errno != EINTR) {
      fail_errno("cannot read from a child process");
    }
  }
}

std::optional<std::string> find_in_path(const std::string& program) {
  const char* folders = getenv("PATH");
  for (const std::string& folder : split(folders != nullptr ? folders : "", ':')) {
    std::string path = fmt::format("{}/{}", folder, program);
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  return std::nullopt;
}

std::vector<char*> argument_vector(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int shell_status(int wait_status) {
  constexpr int killed = 128;
  return WIFSIGNALED(wait_status) ? killed + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void reserve_standard_descriptors() {
  for (;;) {
    Fd filler(open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (!filler || filler.get() > STDERR_FILENO) return;
    filler.release();
  }
}

}  // namespace tracer::cli
