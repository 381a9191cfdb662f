#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::cli {

// The running processes that `record` attaches to, if it names any.
class Attachment {
 public:
  // Throws if one is not there. From here on, a signal to end waits for wait().
  explicit Attachment(const std::vector<int32_t>& pids);

  // Until the time is up, all of the processes have ended, or such a signal comes.
  void wait(std::optional<uint64_t> duration_ns) const;

 private:
  std::vector<Fd> processes_;
  Fd signals_;
};

}  // namespace tracer::cli
