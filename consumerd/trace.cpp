#include "consumerd/trace.h"

#include <algorithm>

#include "consumerd/state_stream.h"
#include "lib/base/error.h"
#include "lib/base/trace_clock.h"

namespace tracer::consumerd {
namespace {

using consumer::Destination;

void add_usage(const RingSource& source, consumer::RingUsage& usage) {
  usage.memory_bytes += source.memory_bytes();
  for (uint32_t ring = 0; ring < source.ring_count(); ++ring) {
    const ring::Fill fill = source.fill(ring);
    usage.fill_bytes = std::max(usage.fill_bytes, fill.bytes);
    usage.fill_percent = std::max(usage.fill_percent, fill.percent);
  }
}

}  // namespace

Trace::Trace(const consumer::OpenTrace& request, const Fd& journal, Fd destination)
    : destination_(request.destination),
      owner_(request.owner),
      resumes_(request.resumes),
      journal_(journal, 1) {
  require(destination);
  Fd tap = destination_ == Destination::tap ? Fd(destination.release()) : Fd();
  chunk_ = std::make_shared<TraceOutput>(OutputFolder{std::move(destination), owner_, resumes_},
                                         request.identity.uuid, "", std::move(tap),
                                         request.identity.chunk);
  chunk_->add_metadata(request.identity.metadata);
  state_.emplace(nullptr, state_stream_options(), chunk_, journal_, 0, trace_time());
}

void Trace::require(const Fd& descriptor) const {
  if (!descriptor && (destination_ == Destination::folder || destination_ == Destination::tap)) {
    fail("the consumer daemon has run out of file descriptors");
  }
}

template <typename Rings>
std::vector<std::shared_ptr<Rings>> Trace::all(Sets<Rings> StreamClass::*kind) const {
  std::vector<std::shared_ptr<Rings>> found;
  for (const auto& [id, stream_class] : classes_) {
    for (const auto& [number, rings] : stream_class.*kind) found.push_back(rings);
  }
  return found;
}

void Trace::declare(const consumer::Declare& request) {
  std::unique_lock lock(mutex_);
  declarations_ += request.metadata;
  // The chunk that is being closed may yet get such an event.
  const std::array chunks{chunk_, closing_chunk_};
  ring::SharedShapes& shapes = classes_[request.stream_class].shapes;
  lock.unlock();
  for (const auto& chunk : chunks) {
    if (chunk) chunk->add_metadata(request.metadata);
  }
  shapes.add(request.shapes);
}

void Trace::add_rings(const consumer::AddRings& request, const Fd& journal_file,
                      std::unique_ptr<RingSource> source) {
  auto journal = std::make_unique<Journal>(journal_file, source->ring_count() + 1);
  const std::lock_guard lock(mutex_);
  StreamClass& owner = classes_[request.stream_class];
  const Stream::Options stream{request.stream_class,
                               request.file_prefix,
                               0,
                               request.tracefile_size,
                               request.tracefile_count,
                               &owner.shapes,
                               first_instance_of(request.number)};
  if (destination_ == Destination::snapshots) {
    source->set_active(owner.active);
    owner.held.emplace(request.number,
                       std::make_shared<HeldRings>(std::move(source), stream, std::move(journal),
                                                   request.created));
    return;
  }
  const Drain::Options options{stream,          request.read_timer_ns, request.switch_timer_ns,
                               request.created, owner.active,          request.writers_wait};
  owner.drains.emplace(request.number, std::make_shared<Drain>(std::move(source), chunk_,
                                                               std::move(journal), options));
}

consumer::Retirement Trace::retire_rings(uint64_t number) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, owner] : classes_) {
    if (const auto held = owner.held.extract(number)) return {true, id, held.mapped()->totals()};
    const auto drain = owner.drains.find(number);
    if (drain == owner.drains.end()) continue;
    if (!drain->second->retire()) return {};
    return {true, id, owner.drains.extract(drain).mapped()->totals()};
  }
  fail("there are no rings {} to retire", number);
}

void Trace::set_active(uint32_t stream_class, bool active) {
  const std::lock_guard lock(mutex_);
  StreamClass& owner = classes_[stream_class];
  owner.active = active;
  for (const auto& [number, drain] : owner.drains) drain->set_active(active);
  for (const auto& [number, rings] : owner.held) rings->set_active(active);
}

void Trace::write_state(std::vector<consumer::StateRecord> records) {
  const std::lock_guard lock(mutex_);
  const bool holds = destination_ == Destination::snapshots;
  const uint64_t now = trace_time();
  for (consumer::StateRecord& record : records) {
    if (!holds || record.since == 0) record.since = now;
  }
  if (holds) {
    held_state_ = std::move(records);
  } else if (state_->is_open()) {
    write_state_records(*state_, records);
  } else {
    held_state_.insert(held_state_.end(), records.begin(), records.end());
  }
}

void Trace::set_alarm(uint64_t chunk_bytes, Fd eventfd) {
  require(eventfd);
  const std::lock_guard lock(mutex_);
  chunk_->set_alarm(chunk_bytes, std::move(eventfd));
}

void Trace::flush() {
  std::unique_lock lock(mutex_);
  state_->record_losses();
  const std::shared_ptr<TraceOutput> chunk = chunk_;
  const auto drains = all(&StreamClass::drains);
  lock.unlock();
  chunk->add_metadata("");
  for (const auto& drain : drains) drain->begin_flush();
  for (const auto& drain : drains) drain->await_flush();
}

void Trace::next_chunk(const consumer::NextChunk& request, Fd folder) {
  require(folder);
  std::unique_lock lock(mutex_);
  const auto next = std::make_shared<TraceOutput>(
      OutputFolder{std::move(folder), owner_, resumes_}, request.identity.uuid,
      request.identity.metadata + declarations_, Fd(), request.identity.chunk);
  const std::shared_ptr<TraceOutput> closing = closing_chunk_ = std::exchange(chunk_, next);
  state_->record_losses();
  state_->switch_chunk(next, request.clears);
  if (destination_ != Destination::snapshots)
    write_state_records(*state_, std::exchange(held_state_, {}));
  const auto drains = all(&StreamClass::drains);
  const auto held = all(&StreamClass::held);
  lock.unlock();

  for (const auto& drain : drains) drain->begin_flush(next, request.clears);
  for (const auto& drain : drains) drain->await_flush();
  for (const auto& rings : held) rings->clear();
  closing->add_metadata("");
  next->add_metadata("");

  lock.lock();
  closing_chunk_.reset();
  if (!closing->latest_error().empty()) earlier_error_ = closing->latest_error();
  if (request.clears) earlier_error_.clear();
}

void Trace::freeze(bool cancels) {
  frozen_.reset();
  if (cancels) return;
  frozen_.emplace();
  std::unique_lock lock(mutex_);
  const auto held = all(&StreamClass::held);
  lock.unlock();
  try {
    for (const auto& rings : held) rings->freeze(*frozen_);
  } catch (const std::bad_alloc&) {
    fail("there is no memory for a copy of the buffers");
  }
}

SnapshotPart Trace::take_frozen(const consumer::Identity& identity) {
  const std::lock_guard lock(mutex_);
  if (!frozen_) fail("the consumer daemon died during the snapshot; take it again");
  SnapshotPart part;
  part.rings = *std::exchange(frozen_, std::nullopt);
  part.uuid = identity.uuid;
  part.metadata = identity.metadata + declarations_;
  part.state = held_state_;
  return part;
}

consumer::Report Trace::report() const {
  const std::lock_guard lock(mutex_);
  consumer::Report report{{}, {}, chunk_->bytes(), chunk_->latest_error()};
  if (report.write_error.empty()) report.write_error = earlier_error_;
  if (!report.write_error.empty() && !chunk_->is_failing())
    report.write_error += "; writing has resumed since";
  for (const auto& entry : classes_) {
    const auto add = [&](const auto& numbered) {
      report.totals[entry.first] += numbered.second->totals();
      add_usage(numbered.second->source(), report.usage[entry.first]);
    };
    std::ranges::for_each(entry.second.drains, add);
    std::ranges::for_each(entry.second.held, add);
  }
  return report;
}

}  // namespace tracer::consumerd
