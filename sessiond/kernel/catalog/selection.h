#pragma once

// Which of the kernel's events a rule means.

#include "lib/protocol/model.h"
#include "sessiond/kernel/catalog/catalog.h"

namespace tracer::sessiond::kernel {

bool places_probe(const RuleSpec& rule);
bool selects(const RuleSpec& rule, const TracepointName& tracepoint);
bool selects(const RuleSpec& rule, const Syscall& syscall);

// Stands for every call without a name, and is matched as "unknown".
const Syscall& unnamed_syscall();

// Why a tracepoint or system-call rule selects nothing, or nothing if it does select.
std::optional<std::string> why_empty(const Catalog& catalog, const RuleSpec& rule);

std::vector<EventInfo> list_events(const Catalog& catalog, bool syscalls);

}  // namespace tracer::sessiond::kernel
