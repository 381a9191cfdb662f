#pragma once

#include <filesystem>
#include <vector>

#include "lib/base/credentials.h"
#include "lib/base/error.h"
#include "lib/base/fd.h"

namespace tracer::sessiond {

// The folder that a session writes into, made and used with its owner's rights. It is locked
// against other sessions, of any daemon. If it stays empty, what was made for it is removed.
class OutputFolder {
 public:
  // The folder holds a trace, or is about to.
  class Taken : public Error {
   public:
    using Error::Error;
  };

  OutputFolder(const std::filesystem::path& path, Credentials owner);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder() { remove_made(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Throws if it exists.
  [[nodiscard]] Fd make_subfolder(const char* name) const;

 private:
  void make(const std::filesystem::path& folder);
  void claim();
  void remove_made() noexcept;

  std::filesystem::path path_;
  Credentials owner_;
  std::vector<std::filesystem::path> made_;
  Fd fd_;
};

}  // namespace tracer::sessiond
