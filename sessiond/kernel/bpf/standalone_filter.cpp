#include "sessiond/kernel/bpf/standalone_filter.h"

#include "sessiond/kernel/bpf/loader.h"
#include "sessiond/kernel/model/arithmetic.h"

namespace tracer::sessiond::bpf {
namespace {

using Kind = Expression::Kind;
using Call = SyscallVerdicts::Call;

constexpr Address given(size_t member) { return {context, static_cast<int64_t>(member)}; }

// Linux 6.13 and later give a program one stack for each CPU, unless it has a tail call, and rely
// on never running it nested. The module does nest it. The verifier removes this call.
void keep_own_stack(Generator& code) {
  const Label past = code.new_label();
  code.move(r0, 0);
  code.jump_if(r0, BPF_JEQ, 0, past);
  code.call(BPF_FUNC_tail_call);
  code.place(past);
}

// The module nests less deeply than there are text buffers, so a filter never finds them all busy.
Fd load_verdict(const std::function<void(Generator&, Label rejected)>& accept) {
  return load({BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE}, [&](Generator& code) {
    const Label rejected = code.new_label();
    keep_own_stack(code);
    code.load(8, context, {context});
    accept(code, rejected);
    code.exit(TRACER_ACCEPT);
    code.place(rejected);
    code.exit(TRACER_REJECT);
  });
}

// For a hook whose context the filter is given by address.
Expression through_address(Expression expression) {
  const Expression address = Expression::context(0);
  if (expression.kind == Kind::context)
    return address.load(expression.number, expression.size, expression.is_signed);
  if (expression.kind == Kind::context_address) return address + expression.number;
  for (Expression& operand : expression.operands) operand = through_address(std::move(operand));
  return expression;
}

Call given_call(Label rejected) {
  Call call{given(offsetof(tracer_filter_context, row)),
            given(offsetof(tracer_filter_context, duration)),
            {},
            rejected,
            rejected};
  for (int64_t word = 0; word <= kernel::SyscallSelection::result_field; ++word)
    call.fields.push_back({Expression::context(8 * word), {}, kernel::Source::From::user});
  return call;
}

}  // namespace

Fd load_standalone_filter(TextBuffers& texts, const kernel::EventFilter& filter,
                          const kernel::Site& site) {
  std::vector<kernel::Source> fields = site.sources;
  if (!std::holds_alternative<kernel::RawTracepoint>(site.hook)) {
    for (kernel::Source& field : fields) {
      field.value = through_address(std::move(field.value));
      field.count = through_address(std::move(field.count));
    }
  }
  return load_verdict([&](Generator& code, Label rejected) {
    const Label accepted = code.new_label();
    code.evaluate_variables(site.variables);
    write_filter(code, texts, filter,
                 {fields, accepted, rejected, rejected, given_call(rejected).duration});
    code.place(accepted);
  });
}

Fd load_entry_filter(const SyscallVerdicts& verdicts) {
  return load_verdict(
      [&](Generator& code, Label rejected) { verdicts.on_entry(code, given_call(rejected)); });
}

Fd load_exit_filter(const SyscallVerdicts& verdicts) {
  return load_verdict([&](Generator& code, Label rejected) {
    const Label timed = code.new_label();
    const Call call = given_call(rejected);
    verdicts.stop_clock(code, call);
    code.load(4, r0, given(offsetof(tracer_filter_context, is_recorded)));
    code.jump_if(r0, BPF_JEQ, 0, rejected);
    verdicts.on_exit(code, call, timed);
    code.exit(TRACER_ACCEPT);
    code.place(timed);
    code.store(4, given(offsetof(tracer_filter_context, timed_id)), r0);
    code.exit(TRACER_ACCEPT_TIMED);
  });
}

}  // namespace tracer::sessiond::bpf
