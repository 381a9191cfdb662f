#pragma once

#include <filesystem>

namespace tracer::test {

// A new folder that every user can enter, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Copies the programs and shared libraries in build/folder to path()/folder, for every user.
  void copy_programs(const std::filesystem::path& build, const std::filesystem::path& folder);

 private:
  std::filesystem::path path_;
};

}  // namespace tracer::test
