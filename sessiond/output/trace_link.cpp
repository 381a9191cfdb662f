#include "sessiond/output/trace_link.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/trace_clock.h"
#include "lib/protocol/connection.h"
#include "sessiond/config/channel_options.h"
#include "sessiond/output/trace_identity.h"

namespace tracer::sessiond {
namespace {

// A request that kills every consumer must not be repeated for ever.
constexpr int max_attempts = 50;
constexpr uint64_t max_queued_state_bytes = 64 * mebibyte;
constexpr const char* peer_name = "the consumer daemon";

std::atomic<uint64_t> next_trace_number = 1;

std::vector<int> numbers_of(const std::vector<SharedFd>& files) {
  std::vector<int> numbers;
  for (const SharedFd& file : files) {
    if (file) numbers.push_back(file->get());
  }
  return numbers;
}

}  // namespace

// The connection, and all that a new consumer must be told.
struct TraceLink::Setup {
  explicit Setup(TraceLink& owner) : link(owner) {}

  template <typename Request>
  typename Request::Reply send(const Request& request, const std::vector<SharedFd>& files = {}) {
    for (int attempt = 0; attempt < max_attempts;) {
      try {
        if (!connection) reconnect();
        return connection->call(request, numbers_of(files));
      } catch (const ConnectionLost&) {
        connection.reset();
        if (link.consumer_.await_successor(generation)) ++attempt;
      }
    }
    fail("the consumer daemon keeps dying; see the daemon's log");
  }

  // What the consumer refuses is noted, and does not keep it from the rest.
  template <typename Request>
  void repeat(const Request& request, const std::vector<int>& files) {
    try {
      connection->call(request, files);
    } catch (const ConnectionLost&) {
      throw;
    } catch (const Error& error) {
      link.note_problem(error.what());
    }
  }

  void reconnect() {
    const ConsumerProcess::Instance consumer = link.consumer_.instance();
    generation = consumer.generation;
    connection = std::make_unique<Connection>(ConsumerProcess::connect(consumer, -1), peer_name);
    std::vector<int> files{journal->get(), link.declarations_.fd()};
    if (destination) files.push_back(destination->get());
    const consumer::OpenTrace request = open;
    open.resumes = true;
    repeat(request, files);
    for (const auto& [set, added] : rings) repeat(added, numbers_of(set->files));
    if (held_state) repeat(*held_state, {});
    if (alarm_file) repeat(alarm, {alarm_file->get()});
    restored_generation = generation;
  }

  TraceLink& link;
  std::unique_ptr<Connection> connection;
  uint64_t generation = 0;
  std::atomic<uint64_t> restored_generation = 0;  // any thread may read it
  bool is_closed = false;

  consumer::OpenTrace open;
  SharedFd journal = create_memory_file("tracer-journal");
  SharedFd destination;
  uint64_t ring_sets = 0;
  std::map<std::shared_ptr<RingSet>, consumer::AddRings> rings;
  std::optional<consumer::WriteState> held_state;
  consumer::SetAlarm alarm;
  SharedFd alarm_file;
};

TraceLink::TraceLink(ConsumerProcess& consumer, TraceOrigin origin, Domain domain)
    : consumer_(consumer),
      origin_(std::move(origin)),
      domain_(domain),
      number_(next_trace_number++),
      declarations_(duplicate(create_memory_file("tracer-declarations")->get())),
      setup_(std::make_unique<Setup>(*this)) {
  setup_->open = {number_,      new_identity(origin_, domain), origin_.owner,
                  origin_.sink, origin_.holds_rings,           trace_time()};
}

TraceLink::~TraceLink() = default;

template <typename Job>
auto TraceLink::post(Job job) {
  return worker_.post([self = shared_from_this(), job = std::move(job)]() mutable {
    if (self->setup_->is_closed) fail("the session has been destroyed");
    return job();
  });
}

void TraceLink::post_unawaited(std::function<void()> job) {
  post([this, job = std::move(job)] {
    try {
      job();
    } catch (const Error& error) {
      note_problem(error.what());
    }
  });
}

void TraceLink::note_problem(const std::string& problem) {
  const std::lock_guard lock(mutex_);
  problem_ = problem;
}

void TraceLink::open(SharedFd destination) {
  setup_->destination = std::move(destination);
  if (domain_ == Domain::user && origin_.ring_folder) {
    origin_.ring_folder->describe(
        ring_folder::encode_trace(setup_->open.identity.uuid, setup_->open.identity.metadata));
  }
  on_restart_ = std::make_shared<std::function<void()>>([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->wake();
  });
  consumer_.on_restart(on_restart_);
  wake();
}

void TraceLink::wake() {
  if (is_wake_queued_.exchange(true)) return;
  post_unawaited([this] {
    is_wake_queued_ = false;
    setup_->send(consumer::Wake{number_});
  });
}

void TraceLink::add_rings(std::shared_ptr<RingSet> rings) {
  post_unawaited([this, rings = std::move(rings)] {
    const ChannelSpec& spec = rings->spec;
    const consumer::AddRings request{number_,
                                     rings->stream_class,
                                     domain_,
                                     rings->name,
                                     geometry_of(spec),
                                     spec.read_timer_ns,
                                     spec.switch_timer_ns,
                                     spec.tracefile_size,
                                     spec.tracefile_count,
                                     ++setup_->ring_sets,
                                     rings->created,
                                     spec.blocking_timeout_ns != 0};
    setup_->send(request, rings->files);
    setup_->rings[rings] = request;
  });
}

Future<bool> TraceLink::retire_rings(std::shared_ptr<RingSet> rings) {
  return post([this, rings = std::move(rings)] {
    const auto added = setup_->rings.find(rings);
    if (added == setup_->rings.end()) return true;
    const consumer::Retirement reply =
        setup_->send(consumer::RetireRings{number_, added->second.number});
    if (!reply.is_done) return false;
    setup_->rings.erase(added);
    setup_->open.retired[reply.stream_class] += reply.totals;
    return true;
  });
}

void TraceLink::write_state(std::vector<consumer::StateRecord> records) {
  if (queued_state_bytes_ > max_queued_state_bytes) {
    lost_state_events_ += records.size();
    return;
  }
  const uint64_t now = trace_time();
  uint64_t bytes = 0;
  for (consumer::StateRecord& record : records) {
    if (!origin_.holds_rings || record.since == 0) record.since = now;
    bytes += sizeof record + record.fields.size();
  }
  queued_state_bytes_ += bytes;
  post_unawaited([this, bytes, request = consumer::WriteState{number_, std::move(records)}] {
    queued_state_bytes_ -= bytes;
    setup_->send(request);
    if (origin_.holds_rings) setup_->held_state = request;
  });
}

void TraceLink::set_alarm(uint64_t chunk_bytes, SharedFd eventfd) {
  post_unawaited([this, chunk_bytes, eventfd = std::move(eventfd)] {
    setup_->alarm = {number_, chunk_bytes};
    setup_->alarm_file = eventfd;
    setup_->send(setup_->alarm, {eventfd});
  });
}

Future<void> TraceLink::sync() {
  return post([] {});
}

Future<void> TraceLink::flush() {
  return post([this] {
    consumer::Report fresh = setup_->send(consumer::Flush{number_});
    const std::lock_guard lock(mutex_);
    latest_report_ = std::move(fresh);
    ++flushes_;
  });
}

Future<void> TraceLink::freeze(bool cancels) {
  return post([this, cancels] { setup_->send(consumer::Freeze{number_, cancels}); });
}

Future<void> TraceLink::close() {
  return post([this] {
    setup_->is_closed = true;
    setup_->send(consumer::CloseTrace{number_});
    setup_->connection.reset();
    setup_->destination.reset();
    setup_->rings.clear();
  });
}

Future<void> TraceLink::next_chunk(SharedFd destination, bool clears) {
  return post([this, destination = std::move(destination), clears] {
    consumer::Identity identity = new_identity(origin_, domain_);
    identity.chunk = setup_->open.identity.chunk + 1;
    setup_->send(consumer::NextChunk{number_, identity, clears}, {destination});
    setup_->open.identity = identity;
    setup_->destination = destination;
    if (clears) setup_->open.retired.clear();
  });
}

Future<void> TraceLink::write_snapshot(std::vector<std::shared_ptr<TraceLink>> traces,
                                       const Folder& folder, uint64_t max_size) {
  std::ranges::sort(traces, {}, &TraceLink::number_);
  consumer::WriteSnapshot request{{}, folder.user(), max_size};
  std::vector<SharedFd> folders;
  for (const auto& trace : traces) {
    request.traces[trace->number_] = new_identity(trace->origin_, trace->domain_);
    folders.push_back(folder.make(folder_of(trace->domain_)).share());
  }
  TraceLink* first = traces.front().get();
  return first->post([first, request, folders] { first->setup_->send(request, folders); });
}

std::optional<consumer::Report> TraceLink::report(uint64_t timeout_ns) {
  const uint64_t flushes_before = flushes_;
  for (const uint64_t deadline = monotonic_ns() + timeout_ns;
       consumer_.is_answering(timeout_ns) && monotonic_ns() < deadline; sleep_ns(millisecond)) {
    const ConsumerProcess::Instance consumer = consumer_.instance();
    // A new consumer's totals are too low until it has been told everything.
    if (setup_->restored_generation != consumer.generation) {
      if (monotonic_ns() - consumer.started > timeout_ns) break;
      continue;
    }
    try {
      consumer::Report fresh =
          Connection(ConsumerProcess::connect(consumer, 10), peer_name, timeout_ns)
              .call(consumer::GetReport{number_});
      const std::lock_guard lock(mutex_);
      // One that a flush has brought meanwhile may be the newer.
      if (flushes_ == flushes_before) latest_report_ = fresh;
      return fresh;
    } catch (const ConnectionLost&) {
      continue;
    } catch (const Error&) {
      break;
    }
  }
  return std::nullopt;
}

consumer::Report TraceLink::latest_report() const {
  const std::lock_guard lock(mutex_);
  return latest_report_;
}

std::vector<std::string> TraceLink::problems() const {
  std::vector<std::string> problems;
  if (lost_state_events_ != 0)
    problems.push_back(fmt::format("lost {} while the disk or the consumer daemon was stalled",
                                   counted(lost_state_events_, "state event")));
  const std::lock_guard lock(mutex_);
  if (!problem_.empty())
    problems.push_back("some events are neither written nor counted: " + problem_);
  return problems;
}

}  // namespace tracer::sessiond
