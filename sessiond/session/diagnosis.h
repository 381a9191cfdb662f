#pragma once

#include "sessiond/apps/user_recording.h"

namespace tracer::sessiond {

struct DiagnosisInput {
  const SessionStatus& status;
  const Config& config;
  const AppliedRules& rules;
  std::vector<std::string> kernel_problems;
  const Observations* observations;  // null if the session never had an application channel
  std::string write_error;
  bool is_for_command;  // `tracer record` made the session
  bool has_current_totals;
};

// Why a trace holds less than its user expects, and what to do: a sentence each.
std::vector<std::string> diagnose(const DiagnosisInput& input);

}  // namespace tracer::sessiond
