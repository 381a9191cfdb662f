#include "sessiond/trace_handle.h"

#include <sys/utsname.h>

#include <algorithm>
#include <random>

#include "lib/ctf/metadata_writer.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/consumer.h"
#include "lib/ring/ring_file.h"
#include "sessiond/host.h"

namespace tracer::sessiond {
namespace {

uint64_t next_trace_number = 1;

const char* folder_of(Domain domain) { return domain == Domain::user ? "ust" : "kernel"; }

ctf::Uuid random_uuid() {
  std::random_device random;
  ctf::Uuid uuid{};
  for (uint8_t& byte : uuid) byte = static_cast<uint8_t>(random());
  uuid[6] = (uuid[6] & 0x0fU) | 0x40U;  // version 4
  uuid[8] = (uuid[8] & 0x3fU) | 0x80U;
  return uuid;
}

ctf::TraceDescription describe(const TraceOrigin& origin, Domain domain) {
  utsname system{};
  uname(&system);
  ctf::TraceDescription trace{random_uuid(),
                              boot_id(),
                              origin.clock_offset_ns,
                              {{"hostname", system.nodename},
                               {"domain", folder_of(domain)},
                               {"sysname", system.sysname},
                               {"kernel_release", system.release},
                               {"architecture", system.machine},

                               {"producer", "tracer"},
                               {"producer_version", TRACER_VERSION},
                               {"producer_format", 1},
                               {"trace_name", origin.session},
                               {"trace_creation_datetime", format_date("%Y%m%dT%H%M%S%z")}}};
  if (domain == Domain::user) {
    trace.environment.emplace_back("tracer_name", "tracer");
  } else {
    // Trace Compass knows the kernel events' names and fields only under this label.
    trace.environment.insert(trace.environment.end(), {{"kernel_version", system.version},
                                                       {"tracer_name", "lttng-modules"},
                                                       {"tracer_major", 2},
                                                       {"tracer_minor", 13},
                                                       {"tracer_patchlevel", 0}});
  }
  return trace;
}

// Readers join traces that have one UUID, and would then see loss counts start again at each seam.
consumer::Identity new_identity(const TraceOrigin& origin, Domain domain) {
  const ctf::TraceDescription trace = describe(origin, domain);
  return {trace.uuid, ctf::describe_trace(trace) +
                          ctf::describe_stream_class(consumer::state_stream_class, {})};
}

}  // namespace

ring::Geometry geometry_of(const ChannelSpec& spec) {
  return {ring::possible_cpus(), static_cast<uint32_t>(spec.subbuffer_count),
          static_cast<uint32_t>(spec.subbuffer_size), spec.overwrite ? 1U : 0U};
}

TraceHandle::TraceHandle(ConsumerProcess& consumer, const TraceOrigin& origin, Domain domain)
    : consumer_(consumer),
      origin_(origin),
      number_(next_trace_number++),
      domain_(domain),
      is_tap_(origin.tap) {
  using consumer::Destination;
  consumer::OpenTrace request{number_, new_identity(origin, domain), origin.owner};
  std::optional<Folder> folder;
  std::vector<int> descriptors;
  if (is_tap_) {
    request.destination = Destination::tap;
    descriptors = {origin.tap.get()};
  } else if (origin.holds_rings) {
    request.destination = Destination::snapshots;
  } else if (origin.output) {
    request.destination = Destination::folder;
    descriptors = {folder.emplace(origin.output->open().make(folder_name())).fd()};
  }
  consumer_.quick()->call(request, descriptors);
  classes_[consumer::state_stream_class];
}

void TraceHandle::declare_channel(const Channel& channel, std::vector<Field> contexts) {
  if (classes_.contains(channel.stream_class)) return;
  consumer_.quick()->call(
      consumer::Declare{number_,
                        channel.stream_class,
                        ctf::describe_stream_class(channel.stream_class, contexts),
                        {}});
  const std::lock_guard lock(layouts_mutex_);
  classes_[channel.stream_class].contexts = std::move(contexts);
}

void TraceHandle::declare_events(uint32_t stream_class, std::span<const Schema* const> events) {
  StreamClass& known = classes_.at(stream_class);
  consumer::Declare request{number_, stream_class, {}, {}};
  std::map<const Schema*, uint32_t> added;
  for (const Schema* event : events) {
    const auto id = static_cast<uint32_t>(known.ids.size() + added.size());
    if (known.ids.contains(event) || !added.emplace(event, id).second) continue;
    if (id == TRACER_ID_LIMIT) fail("a channel holds at most {} event types", TRACER_ID_LIMIT);
    request.metadata += ctf::describe_event(stream_class, id, *event, domain_ == Domain::user);
    request.shapes.push_back(ctf::shape_of(id, known.contexts, *event));
  }
  if (added.empty()) return;
  consumer_.quick()->call(request);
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

void TraceHandle::add_rings(const Channel& channel, const std::string& file_prefix,
                            const ring::Geometry& geometry, const std::vector<int>& files) {
  consumer_.quick()->call(
      consumer::AddRings{number_, channel.stream_class, domain_, file_prefix, geometry,
                         channel.spec.read_timer_ns, channel.spec.switch_timer_ns,
                         channel.spec.tracefile_size, channel.spec.tracefile_count},
      files);
}

void TraceHandle::set_active(uint32_t stream_class, bool active) {
  const auto known = classes_.find(stream_class);
  if (known == classes_.end() || known->second.active == active) return;
  consumer_.quick()->call(consumer::SetActive{number_, stream_class, active});
  known->second.active = active;
}

void TraceHandle::write_state(std::span<const StateEvent> events,
                              std::span<const Lifetime> lifetimes) {
  if ((events.empty() && !origin_.holds_rings) || is_tap_) return;
  std::vector<const Schema*> schemas;
  for (const StateEvent& event : events) schemas.push_back(event.schema);
  declare_events(consumer::state_stream_class, schemas);
  consumer::WriteState request{number_, {}};
  for (const StateEvent& event : events) {
    const Lifetime lifetime = lifetimes.empty() ? Lifetime() : lifetimes[request.records.size()];
    request.records.push_back({id_of(consumer::state_stream_class, event.schema), event.fields,
                               lifetime.since, lifetime.until});
  }
  consumer_.quick()->call(request);
}

TraceReport TraceHandle::report() const {
  consumer::Report report = consumer_.quick()->call(consumer::GetReport{number_});
  TraceReport result{
      std::move(report.totals), std::move(report.write_error), {}, report.chunk_bytes};
  for (const auto& [stream_class, usage] : report.usage) {
    result.usage[stream_class] = {usage.fill_percent, usage.fill_bytes, usage.memory_bytes};
  }
  return result;
}

void TraceHandle::set_alarm(uint64_t chunk_bytes, const Fd& eventfd) const {
  consumer_.quick()->call(consumer::SetAlarm{number_, chunk_bytes}, {eventfd.get()});
}

const char* TraceHandle::folder_name() const { return folder_of(domain_); }

void TraceHandle::flush() const { consumer_.slow().call(consumer::Flush{number_}); }

void TraceHandle::close() const { consumer_.slow().call(consumer::CloseTrace{number_}); }

void TraceHandle::next_chunk(const Folder* folder, bool clears) const {
  consumer_.slow().call(consumer::NextChunk{number_, new_identity(origin_, domain_), clears},
                        folder != nullptr ? std::vector{folder->fd()} : std::vector<int>());
}

void TraceHandle::freeze(bool cancels) const {
  consumer_.slow().call(consumer::Freeze{number_, cancels});
}

void TraceHandle::write_snapshot(std::vector<const TraceHandle*> traces, const Folder& folder,
                                 uint64_t max_size) {
  std::ranges::sort(traces, {}, &TraceHandle::number_);
  consumer::WriteSnapshot request{{}, folder.user(), max_size};
  std::vector<Folder> folders;
  std::vector<int> descriptors;
  for (const TraceHandle* trace : traces) {
    request.traces[trace->number_] = new_identity(trace->origin_, trace->domain_);
    descriptors.push_back(folders.emplace_back(folder.make(trace->folder_name())).fd());
  }
  traces.front()->consumer_.slow().call(request, descriptors);
}

}  // namespace tracer::sessiond
