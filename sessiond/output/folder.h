#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "lib/base/credentials.h"
#include "lib/base/fd.h"

namespace tracer::sessiond {

using SharedFd = std::shared_ptr<const Fd>;

// An open folder, used with one user's rights. A `name` is that of one entry, and if the entry is
// a link, it is never followed.
class Folder {
 public:
  Folder(Fd fd, std::filesystem::path path, Credentials user);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Credentials& user() const { return user_; }

  [[nodiscard]] SharedFd share() const;
  // Throws unless the user may add an entry.
  void check_writable() const;
  [[nodiscard]] bool has(const std::string& name) const;
  // Nothing if the name is taken.
  [[nodiscard]] std::optional<Folder> try_make(const std::string& name) const;
  [[nodiscard]] Folder make(const std::string& name) const;
  [[nodiscard]] Folder open_or_make(const std::string& name) const;
  void move(const std::string& name, const Folder& to, const std::string& new_name) const;
  // With all that it holds. It need not exist.
  void remove(const std::string& name) const;
  // Of all files in and below this folder.
  [[nodiscard]] uint64_t size() const;

 private:
  [[nodiscard]] Folder open(const std::string& name) const;
  [[nodiscard]] std::string shown(const std::string& name) const;

  Fd fd_;
  std::filesystem::path path_;
  Credentials user_;
};

}  // namespace tracer::sessiond
