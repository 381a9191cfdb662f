#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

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
  [[nodiscard]] std::optional<struct stat> examine(const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const { return examine(name).has_value(); }
  [[nodiscard]] std::vector<std::string> entries() const;
  [[nodiscard]] Folder open(const std::string& name) const;
  // Nothing if the name is taken.
  [[nodiscard]] std::optional<Folder> try_make(const std::string& name) const;
  [[nodiscard]] Folder make(const std::string& name) const;
  [[nodiscard]] Folder open_or_make(const std::string& name) const;
  void move(const std::string& name, const Folder& to, const std::string& new_name) const;
  // With all that it holds. It need not exist.
  void remove(const std::string& name) const;
  // Of all files in and below the entry.
  [[nodiscard]] uint64_t size(const std::string& name = ".") const;
  // For small files. Reading gives nothing if it fails.
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, std::string_view text) const;

 private:
  [[nodiscard]] std::string shown(const std::string& name) const;

  Fd fd_;
  std::filesystem::path path_;
  Credentials user_;
};

}  // namespace tracer::sessiond
