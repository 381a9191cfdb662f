#pragma once

// The kinds of analysis, and the events that each needs: what `record --profile` enables, and what
// a result says is missing.

#include "lib/analysis/kinds/analysis.h"

namespace tracer::analysis {

// A group of events. The lists have commas.
struct Need {
  std::string_view tracepoints = {};
  std::string_view syscalls = {};
  std::string_view applications = {};
  bool (*is_met)(const Enabled&) = nullptr;
  std::string_view without = {};  // what follows if they are missing
  bool is_sampling = false;
};

struct Kind {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Analysis> (*make)(const Study&);
  uint32_t parts;                   // of the model
  std::vector<const Need*> needs;   // it has no answer without these
  std::vector<const Need*> wishes;  // and a poorer one without these
  std::string_view partial = {};    // what a recording of only some processes costs it
};

const std::vector<Kind>& all_kinds();
// Throws a UsageError that names `what`.
const Kind& find_kind(std::string_view name, std::string_view what);

// What to enable, without repeats.
struct Profile {
  void add(const Kind& kind);

  std::vector<std::string> tracepoints;
  std::vector<std::string> syscalls;
  std::vector<std::string> applications;
  std::vector<std::string> kernel_contexts;
  bool samples = false;
};

// Names what is missing and how to record it; nothing if the kind can answer.
std::optional<std::string> why_impossible(const Kind& kind, const Enabled& enabled);
std::vector<std::string> shortcomings(const Kind& kind, const Enabled& enabled);

}  // namespace tracer::analysis
