#include "sessiond/output/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::sessiond {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
constexpr int max_depth = 16;  // a chunk has three

// Calls `visit(parent, name, status)` for the entry, after all that it holds.
template <typename Visit>
void walk(int parent, const std::string& name, int level, const Visit& visit) {
  struct stat status {};
  if (fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return;
  Fd fd(S_ISDIR(status.st_mode) && level < max_depth ? openat(parent, name.c_str(), folder_flags)
                                                     : -1);
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(fd ? fdopendir(fd.get()) : nullptr, closedir);
  if (folder) {
    const int inside = fd.release();
    while (const dirent* entry = readdir(folder.get())) {
      const std::string child = entry->d_name;
      if (child != "." && child != "..") walk(inside, child, level + 1, visit);
    }
  }
  visit(parent, name, status);
}

}  // namespace

Folder::Folder(Fd fd, std::filesystem::path path, Credentials user)
    : fd_(std::move(fd)), path_(std::move(path)), user_(std::move(user)) {}

std::string Folder::shown(const std::string& name) const {
  return in_quotes((path_ / name).native());
}

SharedFd Folder::share() const { return std::make_shared<Fd>(duplicate(fd())); }

// Only a try tells: root passes every permission check, even on /proc.
void Folder::check_writable() const {
  const ActAs acting(user_);
  const std::string probe = fmt::format(".tracer-{}", getpid());
  if (mkdirat(fd(), probe.c_str(), 0) != 0 && errno != EEXIST)
    fail_errno("cannot write to the output folder {}", in_quotes(path_.native()));
  unlinkat(fd(), probe.c_str(), AT_REMOVEDIR);
}

std::optional<struct stat> Folder::examine(const std::string& name) const {
  const ActAs acting(user_);
  struct stat status {};
  if (fstatat(fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

std::vector<std::string> Folder::entries() const {
  const ActAs acting(user_);
  std::vector<std::string> names;
  const auto add = [&](int /*parent*/, const std::string& name, const struct stat& /*status*/) {
    if (name != ".") names.push_back(name);
  };
  walk(fd(), ".", max_depth - 1, add);
  return names;
}

std::string Folder::read(const std::string& name) const {
  const ActAs acting(user_);
  const Fd file(openat(fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0));
  return text;
}

void Folder::write(const std::string& name, std::string_view text) const {
  remove(name);
  const ActAs acting(user_);
  const Fd file(openat(fd(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660));
  if (!file || !write_at(file.get(), text, 0)) fail_errno("cannot write {}", shown(name));
}

Folder Folder::open(const std::string& name) const {
  const ActAs acting(user_);
  Fd child(openat(fd(), name.c_str(), folder_flags));
  if (!child && errno == ENOTDIR) fail("{} is a link or a file; move it away", shown(name));
  if (!child) fail_errno("cannot open {}", shown(name));
  return {std::move(child), path_ / name, user_};
}

std::optional<Folder> Folder::try_make(const std::string& name) const {
  {
    const ActAs acting(user_);
    if (mkdirat(fd(), name.c_str(), 0770) != 0) {
      if (errno == EEXIST) return std::nullopt;
      fail_errno("cannot create {}", shown(name));
    }
  }
  return open(name);
}

Folder Folder::make(const std::string& name) const {
  std::optional<Folder> made = try_make(name);
  if (!made) throw SystemError("cannot create " + shown(name), EEXIST);
  return std::move(*made);
}

Folder Folder::open_or_make(const std::string& name) const {
  std::optional<Folder> made = try_make(name);
  return made ? std::move(*made) : open(name);
}

void Folder::move(const std::string& name, const Folder& to, const std::string& new_name) const {
  const ActAs acting(user_);
  if (renameat(fd(), name.c_str(), to.fd(), new_name.c_str()) != 0) {
    fail_errno("cannot move {} to {}", shown(name), to.shown(new_name));
  }
}

void Folder::remove(const std::string& name) const {
  const ActAs acting(user_);
  walk(fd(), name, 0, [&](int parent, const std::string& entry, const struct stat& status) {
    if (unlinkat(parent, entry.c_str(), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) != 0 &&
        errno != ENOENT) {
      fail_errno("cannot delete {}", shown(name));
    }
  });
}

uint64_t Folder::size(const std::string& name) const {
  const ActAs acting(user_);
  uint64_t size = 0;
  walk(fd(), name, 0, [&](int /*parent*/, const std::string& /*entry*/, const struct stat& status) {
    if (S_ISREG(status.st_mode)) size += status.st_size;
  });
  return size;
}

}  // namespace tracer::sessiond
