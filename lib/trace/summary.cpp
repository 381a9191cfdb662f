#include "lib/trace/summary.h"

namespace tracer::trace {

Summary::Summary(const ctf::TraceFiles& files) {
  for (const auto& folder : files.folders) {
    const ctf::Attributes& environment = folder->environment();
    hosts.insert(environment.text("hostname"));
    producers.insert(
        environment.text(environment.values.contains("producer") ? "producer" : "tracer_name"));
  }
  hosts.erase("");
  producers.erase("");
  for (const ctf::StreamFiles& its_files : files.streams) {
    Stream& stream = streams.emplace_back(Stream{{}, its_files.front().path(), its_files.size()});
    for (const ctf::StreamFile& file : its_files) stream.bytes += file.size;
  }
}

void Summary::add(const ctf::Record& record, size_t stream_number) {
  Stream& stream = streams[stream_number];
  stream.cpu = record.cpu;
  if (record.type == nullptr) {
    stream.lost_events += record.lost_events;
    stream.lost_packets += record.lost_packets;
    return;
  }
  ++stream.events;
  ++*counters_.of(*record.type,
                  [this](const ctf::EventClass& type) { return &by_event[type.name]; });
  if (record.wall_ns < first.wall_ns) first = record;
  if (record.wall_ns > last.wall_ns) last = record;
}

Summary::Counts Summary::total() const {
  Counts total;
  for (const Stream& stream : streams) {
    total = {total.events + stream.events, total.lost_events + stream.lost_events,
             total.lost_packets + stream.lost_packets};
  }
  return total;
}

}  // namespace tracer::trace
