#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tracer::ctf {

// A file's bytes, with readable slack after them.
class MappedFile {
 public:
  // Throws unless it is a regular file.
  explicit MappedFile(const std::string& path);
  // A copy of bytes that came from elsewhere.
  static std::shared_ptr<MappedFile> copy_of(std::string_view bytes);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {base_, size_}; }

  [[nodiscard]] bool is_copy() const { return released_ == SIZE_MAX; }

  // What lies below need not stay resident.
  void done_below(size_t offset);

 private:
  MappedFile() = default;

  char* base_ = nullptr;
  size_t size_ = 0;
  std::atomic<size_t> released_ = 0;
};

}  // namespace tracer::ctf
