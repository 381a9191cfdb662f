#pragma once

#include <cstdio>
#include <string_view>

#include "lib/protocol/commands.h"

namespace tracer::cli {

std::string_view domain_name(Domain domain);

// Its pattern or name, and its kind unless that is the usual one.
std::string rule_label(const RuleSpec& rule);
std::string aggregate_label(const RuleSpec& rule);

// Channels, rules, trackers and totals, on standard output.
void print_session(const SessionStatus& session);

// How much was written and lost, on `stream`, then the daemon's warnings as messages.
void print_summary(const SessionStatus& session, FILE* stream);

// Its path and size, on standard output.
void print_archive(const command::Archive& archive, std::string_view kind, bool as_json);

std::string snapshot_output_label(const SnapshotOutput& output);

void print_warnings(const SessionStatus& session);

}  // namespace tracer::cli
