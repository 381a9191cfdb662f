#include "sessiond/output/ring_folder.h"

#include <fcntl.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/ring/ring_file.h"
#include "sessiond/common/file_names.h"

namespace tracer::sessiond {
namespace {

Folder make_folder(const Folder& parent, const std::string& session) {
  const std::string name = fmt::format("{}-{}", session, date_for_name());
  for (int attempt = 1;; ++attempt) {
    if (auto made = parent.try_make(numbered(name, attempt))) return std::move(*made);
  }
}

}  // namespace

RingFolder::RingFolder(const std::string& shm_path, const std::string& session,
                       const Credentials& owner)
    : parent_(shm_path, owner, OutputFolder::Use::shared),
      folder_(make_folder(parent_.open(), session)),
      description_{create(ring_folder::description_file)},
      state_{create(ring_folder::state_file)} {}

RingFolder::~RingFolder() {
  try {
    parent_.open().remove(folder_.path().filename());
  } catch (const Error& error) {
    log_line(error.what());
  }
}

Fd RingFolder::create(const std::string& name) const {
  const ActAs acting(folder_.user());
  Fd file(openat(folder_.fd(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_errno("cannot create {}", in_quotes((folder_.path() / name).native()));
  return file;
}

void RingFolder::append(Log& log, std::string_view bytes) const {
  if (!write_at(log.file.get(), bytes, log.size)) {
    const int error = errno;
    [[maybe_unused]] const int cut = ftruncate(log.file.get(), static_cast<off_t>(log.size));
    throw SystemError("cannot write in " + in_quotes(folder_.path().native()), error);
  }
  log.size += bytes.size();
}

void RingFolder::add_state(std::string_view records) {
  if (state_.size > 4 * mebibyte) {
    folder_.move(ring_folder::state_file, folder_, ring_folder::older_state_file);
    state_ = {create(ring_folder::state_file)};
  }
  append(state_, records);
}

Fd RingFolder::create_rings(const ring_folder::Rings& rings) {
  Fd file = create(rings.name + ring_folder::ring_suffix);
  try {
    // In full, or a full disk would become the application's SIGBUS.
    const uint64_t size = ring::file_size(rings.geometry);
    if (const int error = posix_fallocate(file.get(), 0, static_cast<off_t>(size)); error != 0) {
      throw SystemError(
          fmt::format("cannot put {} of buffers in {}", format_size(size), in_quotes(shm_path())),
          error);
    }
    ring::write_header(file, rings.geometry);
    describe(ring_folder::encode_rings(rings));
  } catch (const Error&) {
    remove_rings(rings.name);
    throw;
  }
  return file;
}

void RingFolder::remove_rings(const std::string& name) const {
  folder_.remove(name + ring_folder::ring_suffix);
}

}  // namespace tracer::sessiond
