#include "consumerd/trace.h"

#include <algorithm>

#include "consumerd/state_stream.h"
#include "lib/base/error.h"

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
      journal_(journal, 1),
      chunk_(open_chunk(request.identity, std::move(destination))),
      retired_(request.retired) {
  chunk_->try_metadata();
  state_.emplace(nullptr, state_stream_options(), chunk_, journal_, 0, request.created);
}

std::shared_ptr<TraceOutput> Trace::open_chunk(const consumer::Identity& identity, Fd destination) {
  return std::make_shared<TraceOutput>(
      sink::open(options_.sink, {std::move(destination), options_.owner, options_.resumes}),
      identity.uuid, identity.metadata, &declarations_, identity.chunk, options_.resumes);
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
  for (consumer::StateRecord& record : records)
    record.since = std::max(record.since, state_->last_time());
  write_state_records(*state_, records);
}

void Trace::set_alarm(uint64_t chunk_bytes, Fd eventfd) {
  chunk_->set_alarm(chunk_bytes, std::move(eventfd));
}

void Trace::flush_rings(const std::shared_ptr<TraceOutput>& next, bool clears) {
  for (const auto& [number, rings] : rings_) {
    if (rings.drain) rings.drain->begin_flush(next, clears);
  }
  for (const auto& [number, rings] : rings_) {
    if (rings.drain) rings.drain->await_flush();
    if (rings.held && next) rings.held->clear();
  }
  state_->record_losses();
  chunk_->try_metadata();
}

void Trace::flush() { flush_rings(nullptr, false); }

void Trace::next_chunk(const consumer::NextChunk& request, Fd destination) {
  std::shared_ptr<TraceOutput> next = open_chunk(request.identity, std::move(destination));
  flush_rings(next, request.clears);
  state_->switch_chunk(next, request.clears);
  next->try_metadata();

  const std::lock_guard lock(mutex_);
  if (!chunk_->latest_error().empty()) earlier_error_ = chunk_->latest_error();
  if (request.clears) {
    earlier_error_.clear();
    retired_.clear();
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
  return {nullptr, identity.uuid, identity.metadata + declarations_.metadata_from(0), held_state_,
          *std::exchange(frozen_, std::nullopt)};
}

consumer::Report Trace::report() const {
  const std::lock_guard lock(mutex_);
  consumer::Report report{retired_, {}, chunk_->bytes(), chunk_->latest_error()};
  if (report.write_error.empty()) report.write_error = earlier_error_;
  if (!report.write_error.empty() && !chunk_->is_failing())
    report.write_error += "; writing has resumed since";
  for (const auto& [number, rings] : rings_) {
    report.totals[rings.stream_class] += rings.totals();
    add_usage(rings.drain ? rings.drain->source() : rings.held->source(),
              report.usage[rings.stream_class]);
  }
  return report;
}

}  // namespace tracer::consumerd
