#include "cli/options/cgroups.h"

#include <sys/stat.h>

#include <filesystem>

#include "lib/base/cgroup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {
namespace {

namespace fs = std::filesystem;

std::string find_folder(const std::string& text) {
  std::string folder = text;
  if (const auto root = cgroup_root(); root && !is_cgroup_folder(text)) folder = *root + "/" + text;
  if (!is_cgroup_folder(folder)) fail("--cgroup: there is no version 2 cgroup {}", in_quotes(text));
  return folder;
}

}  // namespace

std::string read_cgroup_name(const std::string& text) {
  std::error_code error;
  const std::string below = fs::relative(find_folder(text), cgroup_root().value_or("/"), error);
  return below == "." ? "/" : "/" + below;
}

std::vector<uint64_t> read_cgroup_ids(const std::string& text) {
  if (text.find_first_not_of("0123456789") == std::string::npos) {
    return {parse_count(text, "--cgroup")};
  }
  const std::string folder = find_folder(text);
  std::vector<uint64_t> ids;
  const auto add = [&](const fs::path& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) ids.push_back(status.st_ino);
  };
  add(folder);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    add(entry->path());
  }
  if (error) throw SystemError("cannot list the cgroups in " + in_quotes(folder), error.value());
  return ids;
}

}  // namespace tracer::cli
