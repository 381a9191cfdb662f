#include "consumerd/trace.h"

#include <algorithm>

#include "consumerd/state_stream.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/trace_clock.h"

namespace tracer::consumerd {
namespace {

void add_usage(const RingSource& source, consumer::RingUsage& usage) {
  usage.memory_bytes += source.memory_bytes();
  for (uint32_t ring = 0; ring < source.ring_count(); ++ring) {
    const ring::Fill fill = source.fill(ring);
    usage.fill_bytes = std::max(usage.fill_bytes, fill.bytes);
    usage.fill_percent = std::max(usage.fill_percent, fill.percent);
  }
}

}  // namespace

Trace::Trace(const consumer::OpenTrace& request, const Fd& journal, Fd declarations, Fd destination)
    : options_(request),
      declarations_(std::move(declarations)),
      journal_(journal, 2),
      chunk_(open_chunk(request.identity, std::move(destination))),
      retired_(request.retired) {
  chunk_->try_metadata();
  state_.emplace(nullptr, state_stream_options(), chunk_, journal_, 0, request.created);
  losses_.emplace(nullptr, loss_stream_options(), chunk_, journal_, 1, request.created);
  losses_->record_unplaced(0, request.created);
}

std::shared_ptr<TraceOutput> Trace::open_chunk(const consumer::Identity& identity, Fd destination) {
  return std::make_shared<TraceOutput>(
      sink::open(options_.sink, {std::move(destination), options_.owner, options_.resumes}),
      identity.uuid, identity.metadata, &declarations_, &taps_, identity.chunk, options_.resumes);
}

void Trace::add_rings(const consumer::AddRings& request, const Fd& journal_file,
                      std::unique_ptr<RingSource> source) {
  auto journal = std::make_unique<Journal>(journal_file, source->ring_count() + 1);
  const Stream::Options stream{request.stream_class,
                               request.file_prefix,
                               0,
                               request.tracefile_size,
                               request.tracefile_count,
                               &declarations_.shapes(request.stream_class),
                               first_instance_of(request.number)};
  Rings rings{request.stream_class};
  if (options_.holds_rings) {
    rings.held =
        std::make_shared<HeldRings>(std::move(source), stream, std::move(journal), request.created);
  } else {
    rings.drain = std::make_shared<Drain>(
        std::move(source), chunk_, std::move(journal),
        Drain::Options{stream, request.read_timer_ns, request.switch_timer_ns, request.created,
                       request.writers_wait});
  }
  const std::lock_guard lock(mutex_);
  rings_.emplace(request.number, std::move(rings));
}

consumer::Retirement Trace::retire_rings(uint64_t number) {
  if (!rings_.contains(number)) return {true, 0, {}};
  const Rings rings = rings_.at(number);
  if (rings.drain && !rings.drain->retire()) return {};
  const Totals totals = rings.totals();
  const std::lock_guard lock(mutex_);
  rings_.erase(number);
  retired_[rings.stream_class] += totals;
  return {true, rings.stream_class, totals};
}

void Trace::wake() {
  for (const auto& [number, rings] : rings_) {
    if (rings.drain) rings.drain->wake();
  }
}

void Trace::write_state(std::vector<consumer::StateRecord> records) {
  if (options_.holds_rings) {
    const std::lock_guard lock(mutex_);
    held_state_ = std::move(records);
    return;
  }
  // Two threads of the session daemon may have read the clock in the other order.
  for (consumer::StateRecord& record : records) {
    record.since = std::max(
        record.since, waiting_state_.empty() ? state_->last_time() : waiting_state_.back().since);
    waiting_state_.push_back(std::move(record));
  }
  write_waiting_state();
}

void Trace::write_waiting_state() {
  constexpr size_t max_waiting = 50000;
  const bool is_written = write_state_records(*state_, waiting_state_);
  const size_t kept = is_written ? 0 : std::min(waiting_state_.size(), max_waiting);
  const std::lock_guard lock(mutex_);
  if (!is_written) dropped_state_events_ += waiting_state_.size() - kept;
  waiting_state_events_ = kept;
  waiting_state_.resize(kept);
  waiting_state_.shrink_to_fit();
}

void Trace::set_alarm(uint64_t chunk_bytes, Fd eventfd) {
  chunk_->set_alarm(chunk_bytes, std::move(eventfd));
}

void Trace::add_totals(const consumer::AddTotals& request) {
  const std::lock_guard lock(mutex_);
  retired_[request.stream_class] += request.totals;
}

void Trace::set_taps(std::vector<Fd> files, Domain domain) {
  taps_.set(std::move(files), domain == Domain::kernel, chunk_->uuid(), chunk_->first_metadata());
}

void Trace::flush_rings(const std::shared_ptr<TraceOutput>& next, bool clears, bool is_final) {
  for (const auto& [number, rings] : rings_) {
    if (rings.drain) rings.drain->begin_flush(is_final, next, clears);
  }
  for (const auto& [number, rings] : rings_) {
    if (rings.drain) rings.drain->await_flush();
    if (rings.held && next) rings.held->clear();
  }
  if (clears) waiting_state_.clear();
  write_waiting_state();
  chunk_->try_metadata();
  if (is_final && !clears) record_unplaced();
}

void Trace::record_unplaced() {
  uint64_t unplaced = 0;
  for (const auto& [stream_class, totals] : report().totals) unplaced += totals.unplaced_events;
  // What an earlier chunk had no room for is in neither count, and so comes up again.
  const Totals before = losses_->totals();
  const uint64_t counted = before.lost_events - before.unplaced_events;
  losses_->record_unplaced(unplaced - std::min(unplaced, counted), trace_time());
  const std::lock_guard lock(mutex_);
  unrecorded_events_ = losses_->unrecorded_events();
}

void Trace::flush(bool is_final) { flush_rings(nullptr, false, is_final); }

void Trace::next_chunk(const consumer::NextChunk& request, Fd destination) {
  std::shared_ptr<TraceOutput> next = open_chunk(request.identity, std::move(destination));
  // Clearing makes room, so it must work on a full disk.
  try {
    if (!request.clears) next->require_metadata();
  } catch (const Error& error) {
    fail("the present chunk goes on, since a new one cannot begin: {}", error.what());
  }
  flush_rings(next, request.clears, true);
  state_->switch_chunk(next, request.clears);
  losses_->record_losses(true);
  losses_->switch_chunk(next, request.clears);
  next->try_metadata();
  losses_->record_unplaced(0, trace_time());

  const std::lock_guard lock(mutex_);
  if (!chunk_->latest_error().empty()) earlier_error_ = chunk_->latest_error();
  if (request.clears) {
    earlier_error_.clear();
    retired_.clear();
    unrecorded_events_ = dropped_state_events_ = unplaced_in_snapshots_ = 0;
  }
  chunk_.swap(next);
}

void Trace::freeze(bool cancels) {
  std::optional<std::vector<HeldRings::Frozen>> frozen;
  try {
    if (!cancels) {
      frozen.emplace();
      for (const auto& [number, rings] : rings_) rings.held->freeze(*frozen);
    }
  } catch (const std::bad_alloc&) {
    fail("there is no memory for a copy of the buffers");
  }
  const std::lock_guard lock(mutex_);
  frozen_.swap(frozen);
}

SnapshotPart Trace::take_frozen(const consumer::Identity& identity) {
  const std::lock_guard lock(mutex_);
  if (!frozen_) fail("the consumer daemon died during the snapshot; take it again");
  uint64_t unplaced = 0;
  for (const auto& [stream_class, totals] : retired_) unplaced += totals.unplaced_events;
  return {nullptr,
          identity.uuid,
          identity.metadata + declarations_.metadata_from(0),
          held_state_,
          *std::exchange(frozen_, std::nullopt),
          unplaced - std::exchange(unplaced_in_snapshots_, unplaced)};
}

consumer::Report Trace::report() const {
  const std::lock_guard lock(mutex_);
  consumer::Report report{retired_, {}, chunk_->bytes(), chunk_->latest_error()};
  if (report.write_error.empty()) report.write_error = earlier_error_;
  if (!report.write_error.empty() && !chunk_->is_failing())
    report.write_error += "; writing has resumed since";
  if (const uint64_t count = dropped_state_events_ + waiting_state_events_; count != 0)
    report.write_error += "; the trace lacks " + counted(count, "state event");
  if (unrecorded_events_ != 0 && !report.write_error.empty()) {
    report.write_error +=
        fmt::format("; the trace does not show {} of the lost events", unrecorded_events_);
  }
  for (const auto& [number, rings] : rings_) {
    report.totals[rings.stream_class] += rings.totals();
    add_usage(rings.drain ? rings.drain->source() : rings.held->source(),
              report.usage[rings.stream_class]);
  }
  return report;
}

}  // namespace tracer::consumerd
