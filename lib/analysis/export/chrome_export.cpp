#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "lib/analysis/export/export.h"
#include "lib/analysis/model/event_roles.h"
#include "lib/analysis/text/output_stream.h"
#include "lib/analysis/text/value_text.h"
#include "lib/analysis/view/event_printer.h"
#include "lib/analysis/view/thread_tracker.h"

namespace tracer::analysis {
namespace {

// Above every id that Linux gives.
constexpr int64_t cpus_process = 5'000'000;
constexpr int64_t unknown_process = 6'000'000;

// The first pass only learns the threads, so that each keeps one track from its first event on.
class ChromeExporter final : public Exporter {
 public:
  ChromeExporter(int fd, const std::string& name) : stream_(fd, name) {}

  [[nodiscard]] int passes() const override { return 2; }

  void add(const ctf::Record& record, ctf::Reader& reader) override {
    const std::optional<int64_t> tid = threads_.observe(record, reader);
    if (!is_writing_) {
      if (!origin_) origin_ = record;
      return;
    }
    // Traces on different clocks meet on the first one's.
    now_ = std::max(now_, origin_->time_ns + static_cast<uint64_t>(record.wall_ns) -
                              static_cast<uint64_t>(origin_->wall_ns));
    if (record.type == nullptr)
      return instant(json_string(describe_loss(record)), cpu_track(record.cpu), "");
    const Note& note = notes_.of(*record.type, classify);
    if (note.is_state_dump) return;
    const ctf::Siblings fields = reader.contents().fields;
    if (note.role == Role::context_switch) return switch_threads(record.cpu, fields);
    append_json_members(scratch_, fields);
    std::string arguments = scratch_.take();
    Slice slice{note.name, now_, track_of(tid, record.cpu), std::move(arguments)};
    const int64_t span = fields.integer("span_id").value_or(0);
    if (note.role == Role::span_begin) return begin_span(span, std::move(slice));
    if (note.role == Role::span_end && spans_.contains(span)) return end_span(span, slice.track);
    if (note.role == Role::call_entry && tid) return begin_call(std::move(slice));
    if (note.role == Role::call_exit && end_call(slice, fields.integer("duration"))) return;
    instant(note.whole_name, slice.track, slice.arguments);
  }

  void end_pass() override {
    if (!std::exchange(is_writing_, true)) {
      threads_.start_over();
      for (const auto& [tid, thread] : threads_.all()) pids_[tid] = thread.pid.value_or(tid);
      out_ << R"({"displayTimeUnit":"ns","traceEvents":[)";
      return;
    }
    while (!calls_.empty()) cut_short(calls_.extract(calls_.begin()).mapped());
    for (auto& [id, span] : spans_) cut_short(span);
    for (auto& [cpu, slice] : on_cpus_) complete(slice);
    name_tracks();
    out_ << "\n]}\n";
    stream_.flush();
  }

  [[nodiscard]] std::string advice() const override {
    return has_unknown_spans_
               ? "some spans name no thread, and are shown by CPU; record with --context vpid,vtid"
               : "";
  }

 private:
  struct Note {
    Role role;
    bool is_state_dump;
    std::string name;  // of the call or span; as JSON, like `whole_name`
    std::string whole_name;
  };
  using Track = std::pair<int64_t, int64_t>;  // process and thread
  struct Slice {
    std::string name;
    uint64_t begin = 0;
    Track track;
    std::string arguments;
    bool nests = true;  // otherwise it gets a track of its own
  };

  static Note classify(const ctf::EventClass& type) {
    const Meaning meaning = meaning_of(type);
    return {meaning.role,
            type.name.starts_with("tracer_state:") || type.name.starts_with("lttng_statedump_"),
            json_string(meaning.subject), json_string(type.name)};
  }

  static Track cpu_track(int32_t cpu) { return {cpus_process, cpus_process + 2 + cpu}; }

  // Each CPU has its own idle task, and all have the id 0.
  [[nodiscard]] Track track_of(std::optional<int64_t> tid, int32_t cpu) const {
    if (tid == 0) return cpu_track(cpu);
    if (!tid) return {unknown_process, unknown_process + 2 + cpu};
    const auto pid = pids_.find(*tid);
    return {pid == pids_.end() ? *tid : pid->second, *tid};
  }

  TextBuffer& open_event(char phase, std::string_view name, const Track& track, uint64_t time) {
    stream_.flush_if_full();
    tracks_.insert(track);
    out_ << std::exchange(separator_, ",\n") << R"({"ph":")" << phase << R"(","name":)" << name;
    ((out_ << R"(,"pid":)").number(track.first) << R"(,"tid":)").number(track.second);
    return (out_ << R"(,"ts":)").decimal<3>(time);
  }
  void close_event(std::string_view arguments) { out_ << R"(,"args":{)" << arguments << "}}"; }

  void instant(std::string_view name, const Track& track, std::string_view arguments) {
    open_event('i', name, track, now_) << R"(,"s":"t")";
    close_event(arguments);
  }

  void complete(const Slice& slice) {
    if (slice.nests) {
      (open_event('X', slice.name, slice.track, slice.begin) << R"(,"dur":)")
          .decimal<3>(now_ - slice.begin);
      return close_event(slice.arguments);
    }
    ++lone_slices_;
    for (const char phase : {'b', 'e'}) {
      (open_event(phase, slice.name, slice.track, phase == 'b' ? slice.begin : now_)
       << R"(,"cat":"span","id":)")
          .number(lone_slices_);
      close_event(phase == 'b' ? slice.arguments : "");
    }
  }

  static void add_arguments(Slice& slice, std::string_view more) {
    if (!slice.arguments.empty() && !more.empty()) slice.arguments += ',';
    slice.arguments += more;
  }

  void cut_short(Slice& slice) {
    add_arguments(slice, R"("unfinished":true)");
    complete(slice);
  }

  void switch_threads(int32_t cpu, ctf::Siblings fields) {
    if (const auto previous = on_cpus_.extract(cpu)) complete(previous.mapped());
    const int64_t tid = fields.integer("next_tid").value_or(0);
    if (tid != 0)
      on_cpus_[cpu] = {json_string(fields.text("next_comm")), now_, cpu_track(cpu),
                       fmt::format(R"("tid":{})", tid)};
  }

  void begin_call(Slice slice) {
    // Such as execve's or rt_sigreturn's, whose exit may not be recorded.
    if (const auto earlier = calls_.extract(slice.track)) instant_at_begin(earlier.mapped());
    calls_.emplace(slice.track, std::move(slice));
  }

  void instant_at_begin(const Slice& slice) {
    open_event('i', slice.name, slice.track, slice.begin) << R"(,"s":"t")";
    close_event(slice.arguments);
  }

  bool end_call(Slice& exit, std::optional<int64_t> duration) {
    auto entry = calls_.extract(exit.track);
    if (entry && !duration && (entry.mapped().name == exit.name || exit.name == "\"\"")) {
      add_arguments(entry.mapped(), exit.arguments);
      complete(entry.mapped());
      return true;
    }
    if (entry) instant_at_begin(entry.mapped());
    if (!duration) return false;
    exit.begin -= std::min<uint64_t>(exit.begin, *duration);
    complete(exit);
    return true;
  }

  void begin_span(int64_t id, Slice slice) {
    constexpr size_t most_open = 100'000;
    has_unknown_spans_ |= slice.track.first == unknown_process;
    if (spans_.size() == most_open || spans_.contains(id)) return instant_at_begin(slice);
    stacks_[slice.track].push_back(id);
    spans_.emplace(id, std::move(slice));
  }

  // Slices on one track must nest. A span that crosses threads, or outlasts an earlier one, does
  // not.
  void end_span(int64_t id, const Track& ending_on) {
    Slice span = std::move(spans_.extract(id).mapped());
    if (span.nests) {
      std::vector<int64_t>& stack = stacks_[span.track];
      span.nests = ending_on == span.track;
      for (; span.nests && stack.back() != id; stack.pop_back())
        spans_.at(stack.back()).nests = false;
      stack.erase(std::prev(std::find(stack.rbegin(), stack.rend(), id).base()));
    }
    complete(span);
  }

  void name_tracks() {
    const auto thread_name = [this](int64_t tid) {
      const auto thread = threads_.all().find(tid);
      return thread == threads_.all().end() ? "" : thread->second.name;
    };
    std::set<int64_t> named;
    for (const Track& track : std::set(tracks_)) {
      const auto [pid, tid] = track;
      const bool is_cpu = pid == cpus_process || pid == unknown_process;
      const std::string thread = !is_cpu          ? thread_name(tid)
                                 : tid == pid + 1 ? "any CPU"
                                                  : fmt::format("CPU {}", tid - pid - 2);
      const std::string process = pid == cpus_process ? "CPUs"
                                  : is_cpu            ? "Unknown threads"
                                                      : thread_name(pid);
      for (const auto& [kind, name] :
           {std::pair(R"("thread_name")", thread),
            {R"("process_name")", named.insert(pid).second ? process : ""}}) {
        if (name.empty()) continue;
        open_event('M', kind, track, 0);
        close_event(R"("name":)" + json_string(name));
      }
    }
  }

  OutputStream stream_;
  TextBuffer& out_ = stream_.buffer();
  TextBuffer scratch_;
  std::string_view separator_ = "\n";
  ThreadTracker threads_;
  std::unordered_map<int64_t, int64_t> pids_;  // by thread
  ctf::ClassNotes<Note> notes_;
  std::optional<ctf::Record> origin_;
  uint64_t now_ = 0;
  uint64_t lone_slices_ = 0;
  bool is_writing_ = false;
  bool has_unknown_spans_ = false;
  std::set<Track> tracks_;
  std::map<int32_t, Slice> on_cpus_;
  std::map<Track, Slice> calls_;
  std::map<int64_t, Slice> spans_;                // open, by id
  std::map<Track, std::vector<int64_t>> stacks_;  // those of them that nest so far
};

}  // namespace

std::unique_ptr<Exporter> make_chrome_exporter(int fd, const std::string& name) {
  return std::make_unique<ChromeExporter>(fd, name);
}

}  // namespace tracer::analysis
