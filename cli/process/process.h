#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::cli {

// Both ends close on exec.
struct Pipe {
  Pipe();

  Fd reader;
  Fd writer;
};

std::string read_to_end(const Fd& source);

// The first file of that name in the folders of PATH.
std::optional<std::string> find_in_path(const std::string& program);

// For exec. It points into `words`.
std::vector<char*> argument_vector(const std::vector<std::string>& words);

// A status from waitpid as a shell gives it: 128 plus the number of a fatal signal.
int shell_status(int wait_status);

// Fills any of descriptors 0 to 2 that is closed, so that no message can land in a socket that
// took its number. A program that we run still finds it closed.
void reserve_standard_descriptors();

}  // namespace tracer::cli
