#include "consumerd/drain.h"

#include <algorithm>
#include <utility>

#include "lib/base/trace_clock.h"

namespace tracer::consumerd {
namespace {

std::atomic<uint64_t> drain_count = 0;

// Only a safety net, for a wake-up that died with its writer. It is spread out so that an idle
// daemon wakes less than once a second however many channels it has.
uint64_t idle_timeout() { return 4 * second * drain_count; }

}  // namespace

Drain::Drain(std::unique_ptr<RingSource> source, std::shared_ptr<TraceOutput> trace,
             std::unique_ptr<Journal> journal, Options options)
    : source_(std::move(source)),
      trace_(std::move(trace)),
      options_(std::move(options)),
      journal_(std::move(journal)) {
  // What an earlier consumer wrote is to be in the very first report.
  open_new_streams();
  publish_totals();
  thread_ = std::thread([this] { run(); });
  ++drain_count;
}

Drain::~Drain() {
  stop_writers();
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
    ++flushes_requested_;
  }
  wake();
  thread_.join();
  --drain_count;
}

void Drain::wake() {
  {
    const std::lock_guard lock(mutex_);
    interrupted_ = true;
  }
  changed_.notify_all();
  source_->wake();
}

void Drain::stop_writers() {
  journal_->ring_switch().set(false, [this](bool active) { return source_->set_active(active); });
}

bool Drain::retire() {
  if (!std::exchange(retired_, true)) {
    stop_writers();
    begin_flush(true);
    return false;
  }
  const std::lock_guard lock(mutex_);
  return flushes_done_ == flushes_requested_;
}

void Drain::begin_flush(bool is_final, std::shared_ptr<TraceOutput> next, bool forgets_totals) {
  {
    const std::lock_guard lock(mutex_);
    next_chunk_ = std::move(next);
    forgets_totals_ = forgets_totals;
    is_final_ |= is_final;
    ++flushes_requested_;
  }
  wake();
}

void Drain::await_flush() {
  std::unique_lock lock(mutex_);
  // A writer that scribbles on the futex can swallow a wake-up.
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50),
                            [this] { return flushes_done_ == flushes_requested_; })) {
    source_->wake();
  }
}

Totals Drain::totals() const {
  const std::lock_guard lock(mutex_);
  Totals totals = totals_;
  totals.damaged_regions += journal_->ring_switch().damage();
  return totals;
}

void Drain::run() {
  pthread_setname_np(pthread_self(), "tracer-drain");
  uint64_t switch_at = 0;
  bool is_first_pass = true;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (ending_ && flushes_done_ == flushes_requested_) return;
    interrupted_ = false;

    const uint64_t requested = flushes_requested_;
    const bool must_flush = requested != flushes_done_;
    std::shared_ptr<TraceOutput> next = std::move(next_chunk_);
    const bool forgets_totals = std::exchange(forgets_totals_, false);
    const bool is_final = std::exchange(is_final_, false);
    lock.unlock();

    journal_->ring_switch().repair(*source_);
    if (must_flush) {
      // A record that is unfinished at a rotation is not given up: it belongs to the next chunk.
      flush(next ? ring::Reach::committed : ring::Reach::everything, is_final);
      if (next) switch_chunk(std::move(next), forgets_totals);
      if (forgets_totals) journal_->ring_switch().forget_damage();
      lock.lock();
      flushes_done_ = requested;
      changed_.notify_all();
      continue;
    }
    const bool switches = options_.switch_timer_ns != 0 && trace_time() >= switch_at;
    if (switches) switch_at = trace_time() + options_.switch_timer_ns;
    // A batch that an earlier consumer split may have come from a flush.
    const bool resumes = std::exchange(is_first_pass, false) && trace_->resumes();
    pass(switches || resumes ? ring::Reach::committed : ring::Reach::full_subbuffers);
    sleep(switch_at);
  }
}

void Drain::open_new_streams() {
  for (uint32_t ring = 0; ring < source_->ring_count(); ++ring) {
    if (streams_.contains(ring) || !source_->is_used(ring)) continue;
    RingSource::Ring opened = source_->open(ring, *options_.stream.shapes, options_.created);
    if (options_.writers_wait) opened.reader->set_blocking();
    Stream::Options stream = opened.stream(options_.stream, ring);
    streams_.try_emplace(ring, std::move(opened.reader), std::move(stream), trace_, *journal_, ring,
                         options_.created);
    window_.resize(ring::window_size);
  }
}

void Drain::pass(ring::Reach reach) {
  open_new_streams();
  std::vector<CheckpointedStream*> unfinished;
  for (auto& [ring, stream] : streams_) {
    if (!stream.is_open()) continue;
    stream.reader().begin_pass(reach);
    unfinished.push_back(&stream);
  }
  // A packet from each in turn, so that no CPU waits for another's whole backlog.
  while (!unfinished.empty()) {
    std::erase_if(unfinished,
                  [this](CheckpointedStream* stream) { return !stream->advance(window_); });
  }

  for (auto& [ring, stream] : streams_) {
    if (reach != ring::Reach::full_subbuffers) stream.record_losses(false);
  }
  publish_totals();
}

void Drain::switch_chunk(std::shared_ptr<TraceOutput> next, bool forgets_totals) {
  trace_ = std::move(next);
  for (auto& [ring, stream] : streams_) stream.switch_chunk(trace_, forgets_totals);
  publish_totals();
}

void Drain::publish_totals() {
  Totals totals;
  for (auto& [ring, stream] : streams_) totals += stream.totals();
  const std::lock_guard lock(mutex_);
  totals_ = totals;
}

bool Drain::awaits_writer() const {
  return std::ranges::any_of(streams_,
                             [](auto& stream) { return stream.second.reader().awaits_writer(); });
}

void Drain::flush(ring::Reach last_reach, bool is_final) {
  const uint64_t deadline = trace_time() + ring::writer_timeout;
  while (source_->has_blocked_writers() && trace_time() < deadline) sleep_ns(millisecond);
  pass(ring::Reach::committed);
  while (awaits_writer()) {
    const bool is_last = trace_time() >= deadline;
    sleep_ns(millisecond);
    pass(is_last ? last_reach : ring::Reach::committed);
    if (is_last) break;
  }
  if (!is_final) return;
  for (auto& [ring, stream] : streams_) stream.record_losses(true);
  publish_totals();
}

void Drain::sleep(uint64_t switch_at) {
  const bool polls = options_.read_timer_ns != 0;
  if (!polls) source_->prepare_to_sleep();
  open_new_streams();
  const bool has_work = std::ranges::any_of(streams_, [](auto& stream) {
    return stream.second.is_open() && stream.second.reader().has_full_subbuffer();
  });

  std::unique_lock lock(mutex_);
  const bool active = journal_->ring_switch().is_active();
  uint64_t timeout = polls && active ? options_.read_timer_ns : idle_timeout();
  if (awaits_writer()) timeout = std::min(timeout, millisecond);
  if (options_.switch_timer_ns != 0 && active) {
    timeout = std::min(timeout, switch_at - std::min(switch_at, trace_time()));
  }
  if (polls) {
    const std::chrono::nanoseconds duration(std::min(timeout, 86400 * second));
    if (!has_work) changed_.wait_for(lock, duration, [this] { return interrupted_; });
    return;
  }
  const bool stays_awake = has_work || interrupted_;
  lock.unlock();
  if (stays_awake) {
    source_->cancel_sleep();
  } else {
    source_->sleep(timeout);
  }
}

}  // namespace tracer::consumerd
