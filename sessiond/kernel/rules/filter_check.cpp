#include "sessiond/kernel/rules/filter_check.h"

#include "lib/base/text.h"
#include "sessiond/kernel/bpf/standalone_filter.h"
#include "sessiond/kernel/catalog/selection.h"
#include "sessiond/kernel/rules/syscall_events.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr uint32_t stand_in_number = UINT32_MAX;  // no call has it

class FilterChecker {
 public:
  FilterChecker(const Catalog& catalog, const Variables& variables, AppliedRule& rule)
      : filters_(catalog.btf(), variables), rule_(rule) {}

  void run_on(const Subject& event, const Site& site) {
    try {
      filters_.fit(rule_, event);
    } catch (const filter::UnknownName& error) {
      const bool has_hint =
          std::string_view(error.what()).find("did you mean") != std::string::npos;
      return remember(error, has_hint ? ErrorKind::near_name : ErrorKind::unknown_name, event);
    } catch (const filter::FilterError& error) {
      return remember(error, ErrorKind::wrong_type, event);
    }
    if (std::exchange(fits_, true)) return;
    // So that a limit is met by this command, and not only when the session starts.
    bpf::TextBuffers texts;
    const FilterSet only_this = filters_.filter_set(std::array{&rule_}, event);
    bpf::load_standalone_filter(texts, *filters_.compile(only_this, event), site);
  }

  void run_on(const Event& event) { run_on({event.schema}, event.sites.front()); }

  void run_on(const Syscall& call, bool compat) {
    if (!selects(rule_.spec, call)) return;
    for (const SyscallForm form : syscall_forms) {
      if (!asks_for(rule_, form)) continue;
      const Schema schema = syscall_schema(call, compat, form);
      const std::vector stand_ins(schema.fields.size(), Source{Expression::context(0)});
      run_on({schema, form == SyscallForm::timed, stand_in_number}, {RawTracepoint{}, stand_ins});
    }
  }

  void conclude(Notes& notes) const {
    if (!error_) return;
    if (!fits_) throw filter::FilterError(*error_);
    if (kind_ == ErrorKind::wrong_type)
      notes.push_back(fmt::format("the rule leaves out {}: {}", in_quotes(event_), error_->what()));
  }

 private:
  // Of several errors, the later kind tells the user more.
  enum class ErrorKind { none, unknown_name, near_name, wrong_type };

  void remember(const filter::FilterError& error, ErrorKind kind, const Subject& event) {
    if (kind <= kind_) return;
    kind_ = kind;
    error_ = error;
    event_ = event.schema.name;
  }

  RuleFilters filters_;
  AppliedRule& rule_;
  bool fits_ = false;
  ErrorKind kind_ = ErrorKind::none;
  std::optional<filter::FilterError> error_;
  std::string event_;
};

std::vector<Event> variants_of(const Catalog& catalog, const TracepointName& name) try {
  return catalog.describe_tracepoint(name);
} catch (const Error&) {
  return {};  // attaching it gives the reason
}

}  // namespace

void check_filter(const Catalog& catalog, const Variables& variables, AppliedRule& rule,
                  const std::vector<Event>& probed, Notes& notes) {
  FilterChecker checker(catalog, variables, rule);
  for (const Event& event : probed) checker.run_on(event);
  if (rule.spec.kind == RuleKind::tracepoint) {
    for (const TracepointName& name : catalog.tracepoint_names()) {
      if (!selects(rule.spec, name)) continue;
      const std::vector<Event> variants = variants_of(catalog, name);
      if (!variants.empty()) checker.run_on(variants.front());
    }
  } else if (rule.spec.kind == RuleKind::syscall) {
    for (const bool compat : {false, true}) {
      for (const Syscall& call : catalog.syscalls(compat)) checker.run_on(call, compat);
    }
    checker.run_on(unnamed_syscall(), false);
  }
  checker.conclude(notes);
}

}  // namespace tracer::sessiond::kernel
