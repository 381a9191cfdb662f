#include "sessiond/kernel/rules/filter_check.h"

#include "lib/base/text.h"
#include "sessiond/kernel/bpf/lone_filter.h"
#include "sessiond/kernel/catalog/selection.h"
#include "sessiond/kernel/rules/syscall_events.h"

namespace tracer::sessiond::kernel {
namespace {

class Trial {
 public:
  Trial(const Catalog& catalog, const Variables& variables, AppliedRule& rule)
      : filters_(catalog.btf(), variables), rule_(rule) {}

  void run_on(const Subject& event, const Site& site) {
    try {
      filters_.fit(rule_, event);
    } catch (const filter::UnknownName& error) {
      const bool has_hint =
          std::string_view(error.what()).find("did you mean") != std::string::npos;
      return remember(error, has_hint ? Flaw::near_name : Flaw::unknown_name, event);
    } catch (const filter::FilterError& error) {
      return remember(error, Flaw::wrong_type, event);
    }
    if (std::exchange(fits_, true)) return;
    // So that a limit is met by this command, and not only when the session starts.
    bpf::TextBuffers texts;
    bpf::load_lone_filter(texts, *filters_.compile({false, {*rule_.filter}}, event), site);
  }

  void run_on(const Event& event) { run_on({event.schema}, event.sites.front()); }

  void run_on(const Syscall& call, bool compat) {
    if (!selects(rule_.spec, call)) return;
    for (const SyscallForm form : syscall_forms) {
      if (!asks_for(rule_, form)) continue;
      const Schema schema = syscall_schema(call, compat, form);
      const std::vector stand_ins(schema.fields.size(), Source{Expression::context(0)});
      run_on({schema, form == SyscallForm::timed}, {RawTracepoint{}, stand_ins});
    }
  }

  void conclude(Notes& notes) const {
    if (!error_) return;
    if (!fits_) throw filter::FilterError(*error_);
    if (flaw_ == Flaw::wrong_type)
      notes.push_back(fmt::format("the rule leaves out {}: {}", in_quotes(event_), error_->what()));
  }

 private:
  // Of several errors, the later kind tells the user more.
  enum class Flaw { none, unknown_name, near_name, wrong_type };

  void remember(const filter::FilterError& error, Flaw flaw, const Subject& event) {
    if (flaw <= flaw_) return;
    flaw_ = flaw;
    error_ = error;
    event_ = event.schema.name;
  }

  RuleFilters filters_;
  AppliedRule& rule_;
  bool fits_ = false;
  Flaw flaw_ = Flaw::none;
  std::optional<filter::FilterError> error_;
  std::string event_;
};

std::vector<Event> ways_to_record(const Catalog& catalog, const TracepointName& name) try {
  return catalog.describe_tracepoint(name);
} catch (const Error&) {
  return {};  // attaching it gives the reason
}

}  // namespace

void check_filter(const Catalog& catalog, const Variables& variables, AppliedRule& rule,
                  const std::vector<Event>& probed, Notes& notes) {
  Trial trial(catalog, variables, rule);
  for (const Event& event : probed) trial.run_on(event);
  if (rule.spec.kind == RuleKind::tracepoint) {
    for (const TracepointName& name : catalog.tracepoint_names()) {
      if (!selects(rule.spec, name)) continue;
      const std::vector<Event> ways = ways_to_record(catalog, name);
      if (!ways.empty()) trial.run_on(ways.front());
    }
  } else if (rule.spec.kind == RuleKind::syscall) {
    for (const bool compat : {false, true}) {
      for (const Syscall& call : catalog.syscalls(compat)) trial.run_on(call, compat);
    }
    trial.run_on(unnamed_syscall(), false);
  }
  trial.conclude(notes);
}

}  // namespace tracer::sessiond::kernel
