#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>

namespace tracer::test {

using BpfPrograms = std::set<uint32_t>;  // their ids

BpfPrograms programs_held_by(pid_t pid);
// How many of them the kernel still has.
size_t count_loaded(const BpfPrograms& programs);
// Waits, for minutes if there are hundreds, and gives up with false.
bool eventually_unloaded(const BpfPrograms& programs);

}  // namespace tracer::test
