#pragma once

// The options that make kernel rules other than tracepoints.

#include <string>
#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// The option that makes such a rule: "syscall", "userspace-probe".
std::string_view kind_name(RuleKind kind);

// The kinds whose options are given.
std::vector<RuleKind> read_kinds(const Arguments& arguments);

// The probes, --sample, --string-args and --backend.
std::vector<Option> kernel_options(Option::Use probe_use);

// A rule for each probe and for --sample, named after what it probes.
std::vector<RuleSpec> read_probes(const Arguments& arguments);
// `rate` is in samples a second.
RuleSpec sampling_rule(uint64_t rate, const std::vector<RuleSpec>& earlier);

Backend read_backend(const Arguments& arguments);

// Throws for any option that needs the kernel domain. The error suggests `missing_option`.
void forbid_kernel_options(const Arguments& arguments, std::string_view missing_option);

}  // namespace tracer::cli
