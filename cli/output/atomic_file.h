#pragma once

#include <filesystem>

#include "lib/base/fd.h"

namespace tracer::cli {

// A file that takes its name only when it is whole, so that a failure leaves the old one or none.
// It may be a folder, which replaces only an empty one.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target, bool is_folder = false);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] const std::filesystem::path& path() const { return temporary_; }
  // From its start.
  void write(std::string_view bytes) const;
  void publish();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Fd file_;
};

}  // namespace tracer::cli
