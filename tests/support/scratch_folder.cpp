#include "tests/support/scratch_folder.h"

#include <sys/stat.h>

#include <cstdlib>

#include "lib/base/error.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

bool open_to_all(fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if ((fs::status(folder).permissions() & fs::perms::others_exec) == fs::perms::none)
      return false;
  }
  return true;
}

}  // namespace

ScratchFolder::ScratchFolder() {
  const fs::path preferred = fs::canonical(fs::temp_directory_path());
  std::string name = (open_to_all(preferred) ? preferred : "/tmp") / "tracer-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr || chmod(name.c_str(), 0755) != 0) {
    fail_errno("cannot make {}", name);
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchFolder::copy_programs(const fs::path& build, const fs::path& folder) {
  fs::path target = path_;
  for (const fs::path& part : folder) {
    fs::create_directory(target /= part);
    fs::permissions(target, fs::perms(0755));
  }
  for (const fs::directory_entry& file : fs::directory_iterator(build / folder)) {
    if (file.is_directory() || file.path().extension() == ".a") continue;
    const fs::path copy = target / file.path().filename();
    fs::copy(file, copy, fs::copy_options::copy_symlinks);
    if (!file.is_symlink()) fs::permissions(copy, fs::perms(0755));
  }
}

}  // namespace tracer::test
