#include "lib/output/report/timeline.h"

#include <fmt/core.h>

#include "lib/output/report/lane.h"

namespace tracer::output {
namespace {

constexpr size_t max_threads = 200;
constexpr size_t max_span_lanes = 16;  // of a thread
constexpr size_t max_labels = 10'000;
constexpr size_t max_label_length = 100;

}  // namespace

// One attempt at a resolution.
class Timeline::Drawing {
 public:
  struct Plan {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t resolution_ns = 0;
    uint64_t focus_begin_ns = 0;  // nothing is merged between these two
    uint64_t focus_end_ns = 0;
    std::vector<ThreadId> threads = {};
  };

  Drawing(const Timeline& timeline, const Plan& plan, size_t max_slices)
      : timeline_(timeline), plan_(plan), room_(static_cast<int64_t>(max_slices)) {
    for (const ThreadId thread : plan.threads) threads_[thread];
  }

  // Each interval of each thread, with its end. It stops when `visit` gives false.
  template <typename Visit>
  static void scan(const Model& model, Visit visit) {
    for (IntervalId at = 1; at < model.history->size(); ++at) {
      const Interval interval = (*model.history)[at];
      if (interval.thread <= idle_thread) continue;
      const Interval previous = (*model.history)[interval.previous];
      if (previous.thread == interval.thread && !visit(previous, interval.begin_ns)) return;
      const Identity& identity = model.identities[interval.thread];
      if (identity.latest == at) visit(interval, std::min(identity.ended_ns, model.now_ns));
    }
  }

  // False if the slices are too many.
  bool draw(const PathAnalysis* path) {
    scan(timeline_.model, [&](const Interval& interval, uint64_t end) {
      add_interval(interval, end);
      return room_ >= 0;
    });
    for (uint32_t index = 0; index < timeline_.spans_.size() && room_ >= 0; ++index)
      add_span(timeline_.spans_[index]);
    for (uint32_t index = path != nullptr ? path->segments().size() : 0;
         index-- > 0 && room_ >= 0;) {
      const Segment segment = path->segments()[index];
      const Interval& interval = segment.interval;
      const uint64_t end = segment.end_ns;
      add(path_, interval.begin_ns, end, {interval.state, thread_subject(interval.thread)});
      if (const auto own = threads_.find(interval.thread); own != threads_.end())
        add(own->second.on_path, interval.begin_ns, end, {State::running, 0});
    }
    return room_ >= 0;
  }

  void write(JsonWriter& json) {
    write_lane(json.key("path"), path_);
    json.key("cpus").begin_array();
    for (const Machine& machine : timeline_.model.machines) {
      for (const Cpu* cpu : machine.cpus) {
        if (cpu == nullptr || !cpus_.contains(cpu->id)) continue;
        json.begin_object().member("cpu", cpu->number);
        json.member("where", timeline_.model.on_machine(machine.index));
        write_lane(json.key("slices"), cpus_[cpu->id]);
        json.end_object();
      }
    }
    json.end_array();
    json.key("threads").array(plan_.threads, [&](ThreadId thread) { write_thread(json, thread); });
    json.key("labels").array(
        labels_, [&](std::string_view label) { json.value(label.substr(0, max_label_length)); });
    json.member("spans_left_out", spans_left_out_);
  }

 private:
  struct SpanLane {
    StringId name;
    uint64_t total_ns = 0;
    Lane lane = {};
  };
  struct ThreadLanes {
    Lane states;
    Lane on_path;
    std::vector<SpanLane> spans;
  };

  static uint64_t thread_subject(ThreadId thread) { return pair_of(1, thread); }

  void add(Lane& lane, uint64_t begin, uint64_t end, Lane::Style style) {
    const bool is_in_focus = end > plan_.focus_begin_ns && begin < plan_.focus_end_ns;
    if (lane.add(std::max(begin, plan_.begin_ns), std::min(end, plan_.end_ns), style,
                 is_in_focus ? 0 : plan_.resolution_ns))
      --room_;
  }

  void add_interval(const Interval& interval, uint64_t end) {
    if (interval.state == State::unknown) return;
    const bool is_running = interval.state == State::running;
    if (is_running)
      add(cpus_[interval.cpu], interval.begin_ns, end,
          {State::running, thread_subject(interval.thread)});
    if (const auto own = threads_.find(interval.thread); own != threads_.end()) {
      const bool is_blocked = !is_running && interval.state != State::preempted;
      add(own->second.states, interval.begin_ns, end,
          {interval.state, is_blocked ? interval.call : 0});
    }
  }

  void add_span(const Span& span) {
    const auto own = threads_.find(span.thread);
    if (own == threads_.end()) return;
    std::vector<SpanLane>& lanes = own->second.spans;
    auto lane = std::ranges::find_if(lanes, [&](const SpanLane& one) {
      return one.name == span.name && one.lane.end() <= std::max(span.begin_ns, plan_.begin_ns);
    });
    if (lane == lanes.end() && lanes.size() == max_span_lanes) {
      ++spans_left_out_;
      return;
    }
    if (lane == lanes.end()) lane = lanes.insert(lanes.end(), {span.name});
    lane->total_ns += span.end_ns - span.begin_ns;
    add(lane->lane, span.begin_ns, span.end_ns, {State::running, span.name});
  }

  size_t label_of(uint64_t subject) {
    const auto found = label_numbers_.find(subject);
    if (found != label_numbers_.end()) return found->second;
    if (labels_.size() == max_labels) return 0;
    labels_.push_back(high_of(subject) != 0 ? timeline_.label(low_of(subject))
                                            : timeline_.model.strings[low_of(subject)]);
    return label_numbers_[subject] = labels_.size() - 1;
  }

  // Six numbers a slice: the gap before it, its length, its state, its label, how many it stands
  // for, and the percentage of it that they fill.
  void write_lane(JsonWriter& json, const Lane& lane) {
    uint64_t at = plan_.begin_ns;
    json.array(lane.slices(), [&](const Lane::Slice& slice) {
      const auto& [begin, end, style, filled, count] = slice;
      for (const uint64_t number :
           {begin - std::exchange(at, end), end - begin, static_cast<uint64_t>(style.state),
            uint64_t{label_of(style.subject)}, count,
            static_cast<uint64_t>(100 * share(filled, end - begin).real)})
        json.value(number);
    });
  }

  void write_thread(JsonWriter& json, ThreadId thread) {
    ThreadLanes& lanes = threads_.at(thread);
    json.begin_object().member("label", label_of(thread_subject(thread)));
    write_lane(json.key("slices"), lanes.states);
    write_lane(json.key("on_path"), lanes.on_path);
    // An outer span is longer than those in it.
    std::ranges::stable_sort(lanes.spans, std::greater(), &SpanLane::total_ns);
    json.key("spans").array(lanes.spans, [&](const SpanLane& span) {
      json.begin_object().member("label", label_of(span.name));
      write_lane(json.key("slices"), span.lane);
      json.end_object();
    });
    json.end_object();
  }

  const Timeline& timeline_;
  const Plan& plan_;
  int64_t room_;
  Lane path_;
  std::map<CpuId, Lane> cpus_;
  std::unordered_map<ThreadId, ThreadLanes> threads_;
  uint64_t spans_left_out_ = 0;
  std::vector<std::string> labels_{""};
  std::unordered_map<uint64_t, size_t> label_numbers_{{0, 0}};
};

void Timeline::on_span(const Span& span, const StateTimes& /*times*/) {
  if (wants(span.thread) && span.end_ns >= options.begin_ns && span.begin_ns <= options.end_ns)
    spans_.add(span);
}

void Timeline::write(JsonWriter& json, const PathAnalysis* path, size_t max_slices) {
  Drawing::Plan plan{context.window_begin(), context.window_end()};
  const uint32_t segments = path != nullptr ? path->segments().size() : 0;
  if (segments != 0) {
    plan.focus_begin_ns = path->segments()[segments - 1].interval.begin_ns;
    plan.focus_end_ns = path->segments()[0].end_ns;
  }

  // The threads on the path come first, then those with spans, then the busiest.
  std::vector<uint64_t> weights(model.identities.size());
  uint64_t slices_in_focus = 0;
  const auto count_if_in_focus = [&](uint64_t begin, uint64_t end) {
    slices_in_focus += end > plan.focus_begin_ns && begin < plan.focus_end_ns ? 2 : 0;
  };
  Drawing::scan(model, [&](const Interval& interval, uint64_t end) {
    const uint64_t from = std::max(interval.begin_ns, plan.begin_ns);
    if (interval.state == State::running && std::min(end, plan.end_ns) > from &&
        wants(interval.thread))
      weights[interval.thread] += std::min(end, plan.end_ns) - from;
    count_if_in_focus(interval.begin_ns, end);
    return true;
  });
  for (uint32_t index = 0; index < spans_.size(); ++index) {
    const Span span = spans_[index];
    weights[span.thread] |= uint64_t{1} << 62U;
    count_if_in_focus(span.begin_ns, span.end_ns);
  }
  for (uint32_t index = 0; index < segments; ++index)
    weights[path->segments()[index].interval.thread] |= uint64_t{1} << 63U;
  TopK<ThreadId> chosen(max_threads);
  size_t active_threads = 0;
  for (ThreadId thread = 0; thread < weights.size(); ++thread) {
    if (weights[thread] == 0) continue;
    chosen.offer(weights[thread], [&] { return thread; });
    ++active_threads;
  }
  for (const auto& [weight, thread] : chosen.take()) plan.threads.push_back(thread);
  if (slices_in_focus + 2 * uint64_t{segments} > max_slices / 2) plan.focus_end_ns = 0;

  const uint64_t duration = plan.end_ns - plan.begin_ns;
  std::optional<Drawing> drawing;
  while (!drawing.emplace(*this, plan, max_slices).draw(path) && plan.resolution_ns <= duration / 2)
    plan.resolution_ns = std::max(2 * plan.resolution_ns, duration / max_slices + 1);

  json.begin_object().member("resolution_ns", plan.resolution_ns);
  json.member("has_focus", plan.focus_end_ns != 0);
  json.member("threads_left_out", active_threads - plan.threads.size());
  json.member("subject", path != nullptr ? path->subject().substr(0, 2 * max_label_length) : "");
  drawing->write(json);
  json.end_object();
}

}  // namespace tracer::output
