#include "consumerd/trace_output.h"

#include <sys/eventfd.h>

#include "lib/base/error.h"
#include "lib/base/log.h"

namespace tracer::consumerd {

TraceOutput::TraceOutput(std::unique_ptr<sink::Sink> sink, const ctf::Uuid& uuid,
                         std::string metadata, Declarations* declarations, uint64_t number,
                         bool resumes)
    : sink_(std::move(sink)),
      uuid_(uuid),
      declarations_(declarations),
      number_(number),
      resumes_(resumes),
      unwritten_metadata_(std::move(metadata)) {}

void TraceOutput::try_metadata() {
  try {
    require_metadata();
  } catch (const Error& error) {
    note_error(error.what());
  }
}

void TraceOutput::require_metadata() {
  const std::lock_guard lock(metadata_mutex_);
  if (declarations_ != nullptr) {
    const std::string added = declarations_->metadata_from(declarations_taken_);
    declarations_taken_ += added.size();
    unwritten_metadata_ += added;
  }
  if (unwritten_metadata_.empty()) return;
  sink_->append_metadata(unwritten_metadata_);
  std::string().swap(unwritten_metadata_);
}

void TraceOutput::count_bytes(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes;
  is_failing_ &= bytes == 0;
  if (!alarm_ || bytes_ < alarm_bytes_) return;
  eventfd_write(alarm_.get(), 1);
  alarm_.reset();
}

void TraceOutput::set_alarm(uint64_t bytes, Fd eventfd) {
  {
    const std::lock_guard lock(mutex_);
    alarm_bytes_ = bytes;
    alarm_ = std::move(eventfd);
  }
  count_bytes(0);
}

uint64_t TraceOutput::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void TraceOutput::note_error(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (latest_error_.empty()) log_line(error);
  latest_error_ = error;
  is_failing_ = true;
}

bool TraceOutput::is_failing() const {
  const std::lock_guard lock(mutex_);
  return is_failing_;
}

std::string TraceOutput::latest_error() const {
  const std::lock_guard lock(mutex_);
  return latest_error_;
}

}  // namespace tracer::consumerd
