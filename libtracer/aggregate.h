#pragma once

#include "lib/aggregate/table.h"
#include "lib/arch/rseq.h"
#include "libtracer/grant.h"

namespace tracer::library {

struct Target;
struct Targets;

// The table of a rule that aggregates.
struct AggregateTable : Grant {
  static constexpr Kind grant_kind = Kind::table;

  // Null if the file cannot be mapped.
  static AggregateTable* map(const aggregate::Geometry& shape, int file);
  ~AggregateTable();

  aggregate::Table table;
};

// How one event type is counted in one table, worked out beforehand.
struct Tally {
  struct Integer {
    uint32_t offset;  // in the arguments
    uint32_t size;
    uint64_t sign;  // its highest bit, if it is signed
  };

  // Returns whether the event passed the target's filter.
  bool (*count)(const Target& target, const char* arguments, uint64_t ip) = nullptr;
  // The route of an event that has no other target, if there is a quicker one than the usual.
  void (*route)(const Targets& targets, const char* arguments, uint64_t ip) = nullptr;
  aggregate::Table table = {};
  uint32_t cpu_stride = 0;
  std::array<Integer, 3> integers = {};
};

Tally plan_tally(const Target& target);

// Empty unless the target counts every event under one key.
arch::rseq::Counter plain_counter(const Target& target);

}  // namespace tracer::library
