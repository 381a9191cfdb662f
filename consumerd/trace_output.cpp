#include "consumerd/trace_output.h"

#include "lib/base/error.h"
#include "lib/base/log.h"

namespace tracer::consumerd {

TraceOutput::TraceOutput(OutputFolder folder, const ctf::Uuid& uuid, Fd tap)
    : folder_(std::move(folder)), uuid_(uuid), tap_(std::move(tap)) {}

void TraceOutput::add_metadata(std::string_view text) {
  {
    const std::lock_guard lock(mutex_);
    unwritten_metadata_ += text;
  }
  try {
    require_metadata();
  } catch (const Error& error) {
    note_error(error.what());
  }
}

void TraceOutput::require_metadata() {
  const std::lock_guard lock(mutex_);
  if (unwritten_metadata_.empty()) return;
  metadata_.append(unwritten_metadata_);
  unwritten_metadata_ = {};
}

void TraceOutput::note_error(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (latest_error_.empty()) log_line(error);
  latest_error_ = error;
}

std::string TraceOutput::latest_error() const {
  const std::lock_guard lock(mutex_);
  return latest_error_;
}

}  // namespace tracer::consumerd
