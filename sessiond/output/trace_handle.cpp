#include "sessiond/output/trace_handle.h"

#include <sys/mman.h>

#include <algorithm>

#include "lib/base/file.h"
#include "lib/base/trace_clock.h"
#include "lib/ctf/write/metadata_writer.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/consumer.h"
#include "sessiond/output/trace_identity.h"

namespace tracer::sessiond {
namespace {

uint64_t next_trace_number = 1;

using Stage = ConsumerProcess::Stage;
using History = ConsumerProcess::History;
using Files = std::vector<std::shared_ptr<const Fd>>;

std::shared_ptr<const Fd> copy_of(int fd) { return std::make_shared<Fd>(duplicate(fd)); }

std::shared_ptr<const Fd> new_journal() {
  Fd journal(memfd_create("tracer-journal", MFD_CLOEXEC));
  if (!journal) fail_errno("cannot create a journal for the consumer daemon");
  return std::make_shared<Fd>(std::move(journal));
}

// It keeps the files open for as long as it may be repeated.
template <typename Request>
ConsumerProcess::Request repeatable(Request request, Files files = {}) {
  return [request = std::move(request), files = std::move(files)](Connection& connection) {
    std::vector<int> descriptors;
    descriptors.reserve(files.size());
    for (const auto& file : files) descriptors.push_back(file->get());
    connection.call(request, descriptors);
  };
}

template <typename Request>
void tell_and_keep(ConsumerProcess& consumer, const ConsumerProcess::Key& key, Request request,
                   Files files = {}) {
  const ConsumerProcess::Request told = repeatable(std::move(request), std::move(files));
  consumer.ask(told, [&](History& history) { history[key] = told; });
}

consumer::Destination destination_of(const TraceOrigin& origin) {
  if (origin.tap) return consumer::Destination::tap;
  if (origin.holds_rings) return consumer::Destination::snapshots;
  return origin.output ? consumer::Destination::folder : consumer::Destination::nowhere;
}

}  // namespace

TraceHandle::TraceHandle(ConsumerProcess& consumer, const TraceOrigin& origin, Domain domain)
    : consumer_(consumer),
      origin_(origin),
      number_(next_trace_number++),
      domain_(domain),
      is_tap_(origin.tap),
      journal_(new_journal()) {
  consumer::OpenTrace request{number_, new_identity(origin, domain), origin.owner,
                              destination_of(origin)};
  if (ring_folder() != nullptr)
    ring_folder()->describe(
        ring_folder::encode_trace(request.identity.uuid, request.identity.metadata));
  Files files{journal_};
  if (is_tap_) files.push_back(copy_of(origin.tap.get()));
  if (request.destination == consumer::Destination::folder)
    files.push_back(copy_of(origin.output->open().make(folder_name()).fd()));
  consumer_.ask(repeatable(request, files), [&](History& history) {
    request.resumes = true;
    history[{number_, Stage::open, 0}] = repeatable(request, files);
  });
  classes_[consumer::state_stream_class];
}

RingFolder* TraceHandle::ring_folder() const {
  return domain_ == Domain::user ? origin_.ring_folder.get() : nullptr;
}

void TraceHandle::declare(uint32_t stream_class, std::string metadata,
                          std::vector<ring::RecordShape> shapes) {
  if (ring_folder() != nullptr)
    ring_folder()->describe(ring_folder::encode_declaration(stream_class, metadata, shapes));
  tell_and_keep(consumer_, {number_, Stage::declare, ++declarations_},
                consumer::Declare{number_, stream_class, std::move(metadata), std::move(shapes)});
}

void TraceHandle::declare_channel(const Channel& channel, std::vector<Field> contexts) {
  if (classes_.contains(channel.stream_class)) return;
  declare(channel.stream_class, ctf::describe_stream_class(channel.stream_class, contexts), {});
  const std::lock_guard lock(layouts_mutex_);
  classes_[channel.stream_class].contexts = std::move(contexts);
}

void TraceHandle::declare_events(uint32_t stream_class, std::span<const Schema* const> events) {
  StreamClass& known = classes_.at(stream_class);
  std::string metadata;
  std::vector<ring::RecordShape> shapes;
  std::map<const Schema*, uint32_t> added;
  for (const Schema* event : events) {
    const auto id = static_cast<uint32_t>(known.ids.size() + added.size());
    if (known.ids.contains(event) || !added.emplace(event, id).second) continue;
    if (id == TRACER_ID_LIMIT) fail("a channel holds at most {} event types", TRACER_ID_LIMIT);
    metadata += ctf::describe_event(stream_class, id, *event, domain_ == Domain::user);
    shapes.push_back(ctf::shape_of(id, known.contexts, *event));
  }
  if (added.empty()) return;
  declare(stream_class, std::move(metadata), std::move(shapes));
  const std::lock_guard lock(layouts_mutex_);
  known.ids.merge(added);
}

uint32_t TraceHandle::id_of(uint32_t stream_class, const Schema* event) const {
  const auto& ids = classes_.at(stream_class).ids;
  const auto found = ids.find(event);
  return found != ids.end() ? found->second : ids.size();
}

std::optional<TraceHandle::Layout> TraceHandle::layout_of(uint32_t stream_class,
                                                          uint32_t id) const {
  const std::lock_guard lock(layouts_mutex_);
  const auto known = classes_.find(stream_class);
  if (known == classes_.end()) return std::nullopt;
  for (const auto& [event, its_id] : known->second.ids) {
    if (its_id == id) return Layout{known->second.contexts, event};
  }
  return std::nullopt;
}

uint64_t TraceHandle::add_rings(const Channel& channel, const std::string& file_prefix,
                                const ring::Geometry& geometry, const std::vector<int>& files) {
  const ChannelSpec& spec = channel.spec;
  const uint64_t number = ++sets_of_rings_;
  Files kept{new_journal()};
  std::ranges::transform(files, std::back_inserter(kept), copy_of);
  tell_and_keep(consumer_, {number_, Stage::rings, number},
                consumer::AddRings{number_, channel.stream_class, domain_, file_prefix, geometry,
                                   spec.read_timer_ns, spec.switch_timer_ns, spec.tracefile_size,
                                   spec.tracefile_count, number, trace_time() - millisecond,
                                   spec.blocking_timeout_ns != 0},
                std::move(kept));
  return number;
}

bool TraceHandle::retire_rings(uint64_t number) {
  consumer::Retirement reply;
  consumer_.ask(
      [&](Connection& link) {
        reply = link.call(consumer::RetireRings{number_, number});
      },
      [&](History& history) {
        if (!reply.is_done) return;
        history.erase({number_, Stage::rings, number});
        retired_[reply.stream_class] += reply.totals;
      });
  return reply.is_done;
}

void TraceHandle::set_active(uint32_t stream_class, bool active) {
  const auto known = classes_.find(stream_class);
  if (known == classes_.end() || known->second.active == active) return;
  tell_and_keep(consumer_, {number_, Stage::activate, stream_class},
                consumer::SetActive{number_, stream_class, active});
  known->second.active = active;
}

void TraceHandle::declare_state(std::span<const StateEvent> events) {
  std::vector<const Schema*> schemas;
  for (const StateEvent& event : events) schemas.push_back(event.schema);
  declare_events(consumer::state_stream_class, schemas);
}

void TraceHandle::write_state(std::span<const StateEvent> events,
                              std::span<const Lifetime> lifetimes) {
  if ((events.empty() && !origin_.holds_rings) || is_tap_) return;
  declare_state(events);
  consumer::WriteState request{number_, {}};
  for (const StateEvent& event : events) {
    const Lifetime lifetime = lifetimes.empty() ? Lifetime() : lifetimes[request.records.size()];
    request.records.push_back({id_of(consumer::state_stream_class, event.schema), event.fields,
                               lifetime.since, lifetime.until});
  }
  if (origin_.holds_rings)
    return tell_and_keep(consumer_, {number_, Stage::state, 0}, std::move(request));
  consumer_.ask(repeatable(std::move(request)));
}

std::function<void(std::span<const StateEvent>)> TraceHandle::state_writer(
    std::span<const Schema* const> kinds) {
  declare_events(consumer::state_stream_class, kinds);
  return [this, ids = classes_.at(consumer::state_stream_class).ids](auto events) {
    consumer::WriteState request{number_, {}};
    for (const StateEvent& event : events)
      request.records.push_back({ids.at(event.schema), event.fields, 0, 0});
    consumer_.ask(repeatable(std::move(request)));
  };
}

void TraceHandle::preserve_state(std::span<const StateEvent> events) {
  if (events.empty() || ring_folder() == nullptr) return;
  declare_state(events);
  std::string records;
  for (const StateEvent& event : events) {
    records += ring_folder::encode_state(
        {id_of(consumer::state_stream_class, event.schema), trace_time(), event.fields});
  }
  ring_folder()->add_state(records);
}

consumer::Report TraceHandle::report() const {
  consumer::Report report;
  consumer_.ask([&](Connection& link) {
    report = link.call(consumer::GetReport{number_});
    for (const auto& [stream_class, totals] : retired_) report.totals[stream_class] += totals;
  });
  return report;
}

void TraceHandle::set_alarm(uint64_t chunk_bytes, const Fd& eventfd) const {
  tell_and_keep(consumer_, {number_, Stage::alarm, 0}, consumer::SetAlarm{number_, chunk_bytes},
                {copy_of(eventfd.get())});
}

const char* TraceHandle::folder_name() const { return folder_of(domain_); }

void TraceHandle::flush() const { consumer_.ask_slowly(repeatable(consumer::Flush{number_})); }

void TraceHandle::close() const {
  consumer_.ask_slowly(repeatable(consumer::CloseTrace{number_}), [this](History& history) {
    history.erase(history.lower_bound({number_, Stage::open, 0}),
                  history.lower_bound({number_, Stage::end, 0}));
  });
}

void TraceHandle::next_chunk(const Folder* folder, bool clears) const {
  consumer::Identity identity = new_identity(origin_, domain_);
  identity.chunk = chunk_ + 1;
  Files files;
  if (folder != nullptr) files.push_back(copy_of(folder->fd()));
  consumer_.ask_slowly(
      repeatable(consumer::NextChunk{number_, identity, clears}, files), [&](History& history) {
        files.insert(files.begin(), journal_);
        history[{number_, Stage::open, 0}] = repeatable(
            consumer::OpenTrace{number_, identity, origin_.owner, destination_of(origin_), true},
            files);
        ++chunk_;
        if (clears) retired_.clear();
      });
}

void TraceHandle::freeze(bool cancels) const {
  consumer_.ask_slowly(repeatable(consumer::Freeze{number_, cancels}));
}

void TraceHandle::write_snapshot(std::vector<const TraceHandle*> traces, const Folder& folder,
                                 uint64_t max_size) {
  std::ranges::sort(traces, {}, &TraceHandle::number_);
  consumer::WriteSnapshot request{{}, folder.user(), max_size};
  Files folders;
  for (const TraceHandle* trace : traces) {
    request.traces[trace->number_] = new_identity(trace->origin_, trace->domain_);
    folders.push_back(copy_of(folder.make(trace->folder_name()).fd()));
  }
  traces.front()->consumer_.ask_slowly(repeatable(std::move(request), std::move(folders)));
}

}  // namespace tracer::sessiond
