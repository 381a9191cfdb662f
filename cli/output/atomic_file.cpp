#include "cli/output/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::cli {

AtomicFile::AtomicFile(std::filesystem::path target, bool is_folder)
    : target_(is_folder && !target.has_filename() ? target.parent_path() : std::move(target)),
      temporary_(std::filesystem::absolute(target_).parent_path() /
                 fmt::format(".tracer-draft-{}", getpid())) {
  std::error_code error;
  if (std::filesystem::exists(target_, error)) {
    if (!is_folder && !std::filesystem::is_regular_file(target_, error))
      fail("{} is not a regular file", in_quotes(target_.native()));
    if (is_folder && !(std::filesystem::is_directory(target_, error) &&
                       std::filesystem::is_empty(target_, error)))
      fail("{} exists; name a new folder", in_quotes(target_.native()));
  }
  if (!is_folder) {
    file_.reset(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  } else if (mkdir(temporary_.c_str(), 0777) == 0) {
    file_.reset(open(temporary_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  if (!file_) fail_errno("cannot write {}", in_quotes(target_.native()));
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  std::filesystem::remove_all(temporary_, ignored);
}

void AtomicFile::write(std::string_view bytes) const {
  if (!write_at(fd(), bytes, 0)) fail_errno("cannot write {}", in_quotes(target_.native()));
}

void AtomicFile::publish() {
  if (fsync(fd()) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0)
    fail_errno("cannot write {}", in_quotes(target_.native()));
}

}  // namespace tracer::cli
