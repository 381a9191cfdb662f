#pragma once

#include <cstddef>
#include <cstdint>

namespace tracer {

// A file mapped shared, and kept out of core dumps.
class SharedMapping {
 public:
  enum class Access { read, write, copy };  // what is written to a copy stays out of the file

  SharedMapping(int fd, size_t size, uint64_t offset = 0, Access access = Access::write);
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;
  ~SharedMapping();

  template <typename T>
  [[nodiscard]] T& at(size_t offset) const {
    return *reinterpret_cast<T*>(static_cast<char*>(base_) + offset);
  }

 private:
  void* base_;
  size_t size_;
};

}  // namespace tracer
