#include "consumerd/trace_output.h"

#include <sys/eventfd.h>

#include "lib/base/error.h"
#include "lib/base/log.h"

namespace tracer::consumerd {

TraceOutput::TraceOutput(std::unique_ptr<sink::Sink> sink, const ctf::Uuid& uuid,
                         std::string metadata, Declarations* declarations, LiveTaps* taps,
                         uint64_t number, bool resumes)
    : sink_(std::move(sink)),
      uuid_(uuid),
      declarations_(declarations),
      taps_(taps),
      number_(number),
      resumes_(resumes),
      first_metadata_(std::move(metadata)) {}

void TraceOutput::try_metadata() {
  try {
    std::unique_lock lock(metadata_mutex_);
    const bool is_lost = sink_->has_lost_metadata();
    lock.unlock();
    if (is_lost) replace_first_metadata(first_metadata());
    require_metadata();
  } catch (const Error& error) {
    note_error(error.what());
  }
}

std::string TraceOutput::new_declarations(size_t taken) const {
  return declarations_ != nullptr ? declarations_->metadata_from(taken) : "";
}

void TraceOutput::require_metadata() {
  const std::lock_guard lock(metadata_mutex_);
  const std::string added = new_declarations(declarations_taken_);
  if (has_first_metadata_ && added.empty()) return;
  sink_->append_metadata(has_first_metadata_ ? added : first_metadata_ + added);
  has_first_metadata_ = true;
  declarations_taken_ += added.size();
}

void TraceOutput::require_first_metadata() {
  std::unique_lock lock(metadata_mutex_);
  if (has_first_metadata_) return;
  lock.unlock();
  require_metadata();
}

std::string TraceOutput::first_metadata() {
  const std::lock_guard lock(metadata_mutex_);
  return first_metadata_;
}

void TraceOutput::replace_first_metadata(std::string text) {
  const std::lock_guard lock(metadata_mutex_);
  const std::string declared = new_declarations(0);
  sink_->replace_metadata(text + declared);
  first_metadata_ = std::move(text);
  has_first_metadata_ = true;
  declarations_taken_ = declared.size();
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
