#include "lib/protocol/consumer_memory.h"

#include <fcntl.h>

#include "lib/base/error.h"
#include "lib/base/file.h"

namespace tracer::consumer {

DeclarationLog::DeclarationLog(Fd file) : file_(std::move(file)), header_(fd(), sizeof(uint64_t)) {
  if (fallocate(fd(), 0, 0, sizeof(uint64_t)) != 0) fail_errno("cannot keep a trace's metadata");
}

void DeclarationLog::append(std::string_view bytes) {
  if (!write_at(fd(), bytes, sizeof(uint64_t) + size()))
    fail_errno("cannot keep a trace's metadata");
  // Pairs with the acquiring load in read_from.
  store_release(size(), size() + bytes.size());
}

std::string DeclarationLog::read_from(uint64_t offset) const {
  std::string bytes(load_acquire(size()) - offset, '\0');
  if (!bytes.empty() && pread(fd(), bytes.data(), bytes.size(),
                              static_cast<off_t>(sizeof(uint64_t) + offset)) != std::ssize(bytes)) {
    fail_errno("cannot read a trace's metadata");
  }
  return bytes;
}

}  // namespace tracer::consumer
