#pragma once

// What --json prints: one object on one line. The keys stay for ever.

#include <cstdio>
#include <string>
#include <vector>

#include "lib/protocol/commands.h"
#include "lib/protocol/triggers.h"

namespace tracer::cli {

void print_json(const SessionStatus& session, FILE* stream = stdout);
void print_json(const std::vector<SessionStatus>& sessions);
void print_json(const command::Sessions& sessions);
void print_json(const command::Applications& applications);
void print_json(const command::KernelEvents& events);
void print_json(const command::Archive& archive);
void print_json(const command::Triggers& triggers);
void print_json(const std::vector<SnapshotOutput>& outputs);
void print_json(const command::Daemon& daemon);
void print_json(const std::string& key, const std::vector<std::string>& names);
void print_recovered_json(const Totals& totals);

}  // namespace tracer::cli
