#pragma once

// The events of system calls, and which of them a channel's rules ask for.

#include <set>

#include "sessiond/kernel/backend/backend.h"
#include "sessiond/kernel/rules/rule_filters.h"

namespace tracer::sessiond::kernel {

inline constexpr std::array syscall_forms{SyscallForm::entry, SyscallForm::exit,
                                          SyscallForm::timed};

Schema syscall_schema(const Syscall& call, bool compat, SyscallForm form);
bool asks_for(const AppliedRule& rule, SyscallForm form);

// Works out a selection but for its ids.
class SyscallPlanner {
 public:
  // `timed` names the calls that have been timed since the last selection in which none was. They
  // stay so, because a start time that no exit cleared could later pass for another call's.
  SyscallPlanner(const RuleFilters& filters, std::set<std::string>& timed)
      : filters_(filters), timed_(timed) {}

  // `rules` are those that select it.
  void add(const Syscall& call, bool compat, std::span<AppliedRule* const> rules);
  SyscallSelection finish();

 private:
  uint16_t verdict_for(const Syscall& call, bool compat, SyscallForm form,
                       std::span<AppliedRule* const> rules);

  const RuleFilters& filters_;
  std::set<std::string>& timed_;
  bool times_any_ = false;
  SyscallSelection selection_;
  std::map<std::string, uint16_t> verdicts_;  // by the bytes of their programs
};

}  // namespace tracer::sessiond::kernel
