#include "consumerd/trace.h"

#include "lib/base/trace_clock.h"

namespace tracer::consumerd {

Trace::Trace(const consumer::OpenTrace& request, Fd folder, Fd tap)
    : output_({std::move(folder), request.owner}, request.uuid, std::move(tap)),
      state_(output_, consumer::state_stream_class, "state", 0, trace_time()) {
  output_.add_metadata(request.metadata);
}

void Trace::declare(const consumer::Declare& request) {
  output_.add_metadata(request.metadata);
  const std::lock_guard lock(mutex_);
  classes_[request.stream_class].shapes.add(request.shapes);
}

void Trace::add_rings(const consumer::AddRings& request, std::unique_ptr<RingSource> source) {
  const std::lock_guard lock(mutex_);
  StreamClass& owner = classes_[request.stream_class];
  const Drain::Options options{request.stream_class, request.file_prefix, request.read_timer_ns,
                               request.switch_timer_ns};
  owner.drains.push_back(
      std::make_unique<Drain>(std::move(source), output_, owner.shapes, options));
  owner.drains.back()->set_active(owner.active);
}

void Trace::set_active(uint32_t stream_class, bool active) {
  const std::lock_guard lock(mutex_);
  StreamClass& owner = classes_[stream_class];
  owner.active = active;
  for (const auto& drain : owner.drains) drain->set_active(active);
}

void Trace::write_state(const std::vector<consumer::StateRecord>& records) {
  const std::lock_guard lock(mutex_);
  const uint64_t now = trace_time();
  std::string bytes;
  for (const consumer::StateRecord& record : records) {
    std::array<char, TRACER_EXTENDED_SIZE> header{};
    bytes.append(header.data(), ring::encode_header(header.data(), record.id, now, true));
    bytes += record.fields;
  }
  state_.write({bytes, records.size(), now, now});
}

void Trace::flush() {
  output_.add_metadata("");
  std::vector<Drain*> drains;
  {
    const std::lock_guard lock(mutex_);
    state_.record_losses();
    for (const auto& [id, stream_class] : classes_) {
      for (const auto& drain : stream_class.drains) drains.push_back(drain.get());
    }
  }
  for (Drain* drain : drains) drain->begin_flush();
  for (Drain* drain : drains) drain->await_flush();
}

consumer::Report Trace::report() const {
  const std::lock_guard lock(mutex_);
  consumer::Report report{{}, output_.latest_error()};
  for (const auto& [id, stream_class] : classes_) {
    for (const auto& drain : stream_class.drains) report.totals[id] += drain->totals();
  }
  return report;
}

}  // namespace tracer::consumerd
