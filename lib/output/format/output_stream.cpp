#include "lib/output/format/output_stream.h"

#include <poll.h>
#include <unistd.h>

#include "lib/base/error.h"

namespace tracer::output {

void OutputStream::flush() {
  write(buffer_.view());
  buffer_.clear();
}

void OutputStream::write(std::string_view rest) const {
  while (!rest.empty()) {
    const ssize_t written = ::write(fd_, rest.data(), rest.size());
    pollfd room{fd_, POLLOUT, 0};
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN) {
      poll(&room, 1, -1);
    } else if (errno == EPIPE) {
      throw Closed();
    } else if (errno != EINTR) {
      fail_errno("cannot write to {}", name_);
    }
  }
}

}  // namespace tracer::output
