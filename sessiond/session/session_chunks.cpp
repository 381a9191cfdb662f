// How a session rotates and is cleared.

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "sessiond/session/session.h"
#include "sessiond/session/unlocked.h"

namespace tracer::sessiond {
namespace {

constexpr uint64_t pause_after_failure = 5 * second;

}  // namespace

void Session::require_chunks() const {
  if (settings_.snapshot_mode) {
    fail("session {} takes snapshots and cannot rotate; use 'tracer snapshot record'",
         in_quotes(name()));
  }
  if (!origin_.output) fail("session {} has no output, so it cannot rotate", in_quotes(name()));
}

// If only the second trace fails, the first is archived alone and the second goes on as it was.
ChunkInfo Session::complete_chunk(bool clears, bool& has_switched) {
  if (settings_.snapshot_mode || !origin_.output) {
    for (const TraceHandle* trace : traces()) trace->next_chunk(nullptr, clears);
    has_switched = true;
    return {};
  }
  const Folder output = origin_.output->open();
  if (!clears) static_cast<void>(output.open_or_make(Chunks::archives));  // to fail early
  const Folder closing = chunks_.begin_closing(output);
  const auto finish = [&] {
    if (has_switched && !clears) return chunks_.archive(output, closing);
    Chunks::discard(output, closing);
    return ChunkInfo();
  };
  try {
    for (const TraceHandle* trace : traces()) {
      Chunks::set_aside(output, closing, trace->folder_name(),
                        [&](const Folder& next) { trace->next_chunk(&next, clears); });
      has_switched = true;
    }
  } catch (const Error&) {
    // A trace that could not be moved back stays where it is.
    if (has_switched || closing.size() == 0) finish();
    throw;
  }
  return finish();
}

ChunkInfo Session::switch_chunk(Lock& lock, const ApplicationMap& applications, bool clears) {
  if (user_) user_->processes().expect_new_chunk();
  bool has_switched = false;
  ChunkInfo chunk;
  std::exception_ptr failure;
  try {
    const Unlocked unlocked(lock);
    chunk = complete_chunk(clears, has_switched);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  if (has_switched) {
    chunks_.forget_beginning();
    if (active_ || failure) chunks_.begin();
    timer_started_ = monotonic_ns();
    dump_state(lock, applications);
  } else if (user_) {
    user_->processes().forget_departed();
  }
  if (failure) std::rethrow_exception(failure);
  return chunk;
}

void Session::apply_retention(Lock& lock) {
  try {
    const Unlocked unlocked(lock);
    chunks_.retain(origin_.output->open(), settings_.rotation.retained_size);
  } catch (const Error& error) {
    rotation_problem_ = fmt::format("--retain: {}", error.what());
  }
  chunks_status_ = chunks_.status(origin_.output->path());
}

command::Archive Session::rotate(Lock& lock, const ApplicationMap& applications) {
  require_chunks();
  if (!chunks_.has_begun() || traces().empty()) {
    fail("session {} has recorded nothing{}, so there is no chunk to archive", in_quotes(name()),
         chunks_.has_rotated() ? " since its last rotation" : "");
  }
  const ChunkInfo chunk = switch_chunk(lock, applications, false);
  rotation_problem_.clear();
  postponed_until_ = 0;
  apply_retention(lock);
  return {name(), chunk.path, chunk.bytes};
}

void Session::clear(Lock& lock, const ApplicationMap& applications) {
  if (traces().empty()) return;
  if (user_) user_->processes().forget_departed();
  switch_chunk(lock, applications, true);
  if (!kernel_) return;
  for (const Channel& channel : settings_.channels) {
    skipped_before_clear_[channel.stream_class] = kernel_->skipped(channel.stream_class);
  }
}

void Session::schedule_rotation(Lock& lock, const command::ScheduleRotation& request) {
  require_chunks();
  settings_.apply(request);
  if (request.schedule.timer_ns != 0) timer_started_ = monotonic_ns();
  rotation_problem_.clear();
  postponed_until_ = 0;
  apply_retention(lock);
}

uint64_t Session::time_to_rotation(const Fd& alarm) const {
  const RotationSchedule& schedule = settings_.rotation;
  const std::vector<const TraceHandle*> handles = traces();
  if (!active_ || handles.empty()) return UINT64_MAX;
  const uint64_t now = monotonic_ns();
  if (now < postponed_until_) return postponed_until_ - now;
  if (schedule.size != 0) {
    std::vector<uint64_t> sizes;
    uint64_t missing = schedule.size;
    for (const TraceHandle* trace : handles) {
      missing -= std::min(missing, sizes.emplace_back(trace->report().chunk_bytes));
    }
    if (missing == 0) return 0;
    // Together they cannot reach the size before one has grown by its share of what is missing.
    for (size_t index = 0; index < handles.size(); ++index) {
      handles[index]->set_alarm(sizes[index] + std::max<uint64_t>(missing / handles.size(), 1),
                                alarm);
    }
  }
  if (schedule.timer_ns == 0) return UINT64_MAX;
  return schedule.timer_ns - std::min(schedule.timer_ns, now - timer_started_);
}

void Session::postpone_rotation(const std::string& reason) {
  if (rotation_problem_.empty()) log("cannot rotate session {}: {}", in_quotes(name()), reason);
  rotation_problem_ = "the scheduled rotation failed, and will be tried again: " + reason;
  postponed_until_ = monotonic_ns() + pause_after_failure;
}

std::optional<command::Archive> Session::close(SessionStatus& status) {
  for (const TraceHandle* trace : traces()) trace->close();
  if (!chunks_.has_rotated()) return std::nullopt;
  std::optional<command::Archive> archive;
  try {
    const Folder output = origin_.output->open();
    const Folder closing = chunks_.begin_closing(output);
    for (const TraceHandle* trace : traces()) {
      const char* folder = trace->folder_name();
      if (output.has(folder)) output.move(folder, closing, folder);
    }
    if (chunks_.has_begun()) {
      const ChunkInfo chunk = chunks_.archive(output, closing);
      archive = {name(), chunk.path, chunk.bytes};
    } else {
      Chunks::discard(output, closing);  // it holds only metadata
    }
    chunks_.retain(output, settings_.rotation.retained_size);
  } catch (const Error& error) {
    status.warnings.push_back(fmt::format("while archiving the last chunk: {}", error.what()));
  }
  status.chunks = chunks_.status(origin_.output->path());
  return archive;
}

}  // namespace tracer::sessiond
