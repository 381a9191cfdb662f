#include "lib/analysis/inquiry.h"

#include <fmt/core.h>

#include "lib/analysis/text/value_text.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

void feed(Model& model, ctf::Reader& reader, uint64_t end_ns,
          const std::function<void()>& on_progress) {
  constexpr uint32_t records_between_reports = 8192;
  for (uint32_t records = 1; const ctf::Record* record = reader.next(); ++records) {
    if (record->time_ns > end_ns) return model.finish(end_ns);
    model.add(*record, reader);
    if (records % records_between_reports == 0) on_progress();
  }
  model.finish(0);
}

[[noreturn]] void fail_unknown(std::string_view what, const std::string& name,
                               const std::vector<std::string>& known, std::string_view otherwise) {
  const auto nearest = nearest_name(name, known);
  fail("the trace has no {} {}; {}", what, in_quotes(name),
       nearest ? fmt::format("did you mean {}?", in_quotes(*nearest)) : std::string(otherwise));
}

}  // namespace

Inquiry::Inquiry(const std::string& folder, ctf::ReadOptions options, Question question)
    : folder_(folder),
      question_(std::move(question)),
      options_(std::move(options)),
      enabled_(folder) {
  // What happened before the window says what state it begins in.
  question_.begin_ns = std::exchange(options_.begin_ns, 0);
  question_.end_ns = last_ns_ = std::exchange(options_.end_ns, UINT64_MAX);
  options_.warn = [this, warn = options_.warn](const ctf::Warning& warning) {
    ++warnings_;
    warn(warning);
  };
  if (enabled_.hosts.size() > 1) {
    fail("{} holds traces of several hosts ({}); name the folder of one", in_quotes(folder),
         join({enabled_.hosts.begin(), enabled_.hosts.end()}, ", "));
  }
  check_question();
}

void Inquiry::check_question() const {
  for (const std::string& event : {question_.job_start, question_.job_end}) {
    if (event.empty() || enabled_.events.contains(event)) continue;
    fail_unknown("event", event, {enabled_.events.begin(), enabled_.events.end()},
                 "'tracer info' lists them");
  }
  const auto is_asked = [&](const std::string& span) { return glob_matches(question_.span, span); };
  if (!question_.span.empty() && std::ranges::none_of(enabled_.spans, is_asked)) {
    fail_unknown("span", question_.span, {enabled_.spans.begin(), enabled_.spans.end()},
                 "'tracer analyze spans' lists them");
  }
}

void Inquiry::prepare(const std::vector<const Kind*>& kinds, uint32_t more_parts) {
  kinds_ = kinds;
  uint32_t parts = more_parts;
  for (const Kind* kind : kinds) parts |= kind->parts;
  // A wait shows its cause at its end, which may lie after the window.
  if ((parts & part::history) != 0 && (parts & part::causes) != 0) last_ns_ = UINT64_MAX;
  model_.emplace(enabled_, parts);
  study_.emplace(Study{*model_, enabled_, question_, folder_});
  for (const Kind* kind : kinds) model_->subscribe(*analyses_.emplace_back(kind->make(*study_)));
}

void Inquiry::find_named_threads(const OnProgress& on_progress) {
  ctf::ReadOptions quiet = options_;
  quiet.drop_warnings();
  // The same events must make the same threads.
  Model model(enabled_, model_->parts() & ~part::history);
  for (const std::string& event : {question_.job_start, question_.job_end}) model.watch(event);
  ctf::Reader reader(folder_, quiet);
  feed(model, reader, last_ns_, [&] { on_progress(reader, 0, 2); });
  const World& world = model.world();
  std::set<std::string> names;
  for (ThreadId thread = idle_thread + 1; thread < world.identities.size(); ++thread) {
    const std::string& name = world.name_of(thread);
    if (names.size() < 10'000) names.insert(name);
    const auto matches = [&](const std::string& pattern) { return glob_matches(pattern, name); };
    if (std::ranges::any_of(question_.comms, matches)) study_->named.insert(thread);
  }
  if (study_->named.empty()) {
    fail_unknown("thread named", question_.comms.front(), {names.begin(), names.end()},
                 "a name has at most 15 characters");
  }
}

void Inquiry::read(const OnProgress& on_progress) {
  const int passes = question_.comms.empty() ? 1 : 2;
  if (passes == 2) find_named_threads(on_progress);
  ctf::Reader reader(folder_, options_);
  feed(*model_, reader, last_ns_, [&] { on_progress(reader, passes - 1, passes); });

  const World& world = model_->world();
  const Model::Totals& totals = model_->totals();
  if (totals.events == 0 || totals.first_ns > question_.end_ns)
    fail("the trace has no events{}", question_.end_ns == UINT64_MAX ? "" : " before --end");
  if (world.now_ns < question_.begin_ns)
    fail("--begin is after the trace's last event, at {}",
         TextBuffer().decimal<9>(world.now_ns).view());
  for (const int64_t tid : question_.tids) {
    if (std::ranges::count(world.identities, tid, &Identity::tid) == 0)
      fail("the trace has no thread {}", tid);
  }
}

std::vector<std::string> Inquiry::caveats() const {
  std::vector<std::string> notes;
  const Model::Totals& totals = model_->totals();
  std::vector<std::string> lost;
  if (totals.lost_events != 0) lost.push_back(counted(totals.lost_events, "event"));
  if (totals.lost_packets != 0) lost.push_back(counted(totals.lost_packets, "packet"));
  if (!lost.empty()) {
    notes.push_back(fmt::format(
        "the recording lost {}, so counts are too low, and waits that overlap a loss are unknown",
        join(lost, " and ")));
  }
  if (warnings_ != 0) notes.emplace_back("the trace is damaged, and only its readable part counts");
  if (const uint64_t broken = model_->scheduler().broken_switches(); broken != 0 && lost.empty()) {
    notes.push_back(fmt::format("switches are missing in {}, and the time there is unknown",
                                counted(broken, "place")));
  }
  return notes;
}

Result Inquiry::conclude(size_t index) {
  const Kind& kind = *kinds_[index];
  Result result{kind.name, {}, caveats()};
  if (model_->world().is_partial) {
    result.notes.push_back(
        kind.partial.empty()
            ? "only some processes were recorded"
            : fmt::format("only some processes were recorded, so {}; add --system-wide",
                          kind.partial));
  }
  for (std::string& note : shortcomings(kind, enabled_)) result.notes.push_back(std::move(note));
  analyses_[index]->conclude(result);
  for (Finding& finding : result.findings) finding.kind = kind.name;
  return result;
}

void Inquiry::describe_trace(TextBuffer& out) const {
  const Model::Totals& totals = model_->totals();
  const World& world = model_->world();
  out << fmt::format(
      R"("begin_ns":{},"end_ns":{},"events":{},"lost_events":{},"lost_packets":{},"partial":{},"host":)",
      study_->window_begin(), study_->window_end(), totals.events, totals.lost_events,
      totals.lost_packets, world.is_partial);
  append_json_string(out, enabled_.hosts.empty() ? "" : *enabled_.hosts.begin());
}

}  // namespace tracer::analysis
