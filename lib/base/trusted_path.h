#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "lib/base/fd.h"

namespace tracer {

// Opens the folder at an absolute path as O_PATH. What is missing of it is made with `mode`, and
// added to `made`. Throws at a link that belongs to neither `user` nor root, since whoever planted
// it would choose the place. On any other failure the result is empty, and errno says why.
Fd open_trusted_folder(const std::filesystem::path& path, uid_t user, mode_t mode,
                       std::vector<std::filesystem::path>& made);

}  // namespace tracer
