#include "lib/trackers/spans.h"

namespace tracer::trackers {

Spans::Spans(Machine& machine) : Tracker(machine) {
  subscribe<&Spans::on_end>();
  machine.subscribe([this](const ctf::EventClass& type) {
    if (!matches<SpanBegin>(*type.declaration)) return Handler();
    const StringId name = model_.strings.intern(SpanEdge::span_of(type.name));
    return decode<SpanBegin>(type, [this, name](const Event& event, const SpanBegin& begin) {
      on_begin(event, begin, name);
    });
  });
}

Spans::Open Spans::read_edge(const Event& event, StringId name) {
  const Thread* thread = threads_.of(event);
  if (thread == nullptr) return {name, no_thread, model_.now_ns, {}};
  return {name, thread->id, model_.now_ns, thread->times_until(model_.now_ns)};
}

void Spans::on_begin(const Event& event, const SpanBegin& begin, StringId name) {
  constexpr size_t max_open = 500'000;
  if (open_.size() == max_open) {
    unfinished += max_open;
    open_.clear();
  }
  open_[begin.span_id] = read_edge(event, name);
}

void Spans::on_end(const Event& event, const SpanEnd& end) {
  const Open last = read_edge(event, 0);
  const auto found = open_.find(end.span_id);
  if (found == open_.end()) return;
  const Open& first = found->second;
  // A forked child leaves the scopes that its parent was in.
  const Identity& ender = model_.identities[last.thread];
  const int32_t first_pid = model_.identities[first.thread].pid;
  if (ender.pid != first_pid && std::min(ender.pid, first_pid) > 0) return;
  const Span span{first.name,
                  end.span_id,
                  first.begin_ns,
                  model_.now_ns,
                  last.thread,
                  ender.latest,
                  last.thread != first.thread,
                  first.thread,
                  model_.identities[first.thread].latest};
  ended(span, span.has_changed_thread
                  ? StateTimes{}
                  : times_between(first.times, last.times, span.end_ns - span.begin_ns));
  open_.erase(found);
}

}  // namespace tracer::trackers
