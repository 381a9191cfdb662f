#pragma once

#include <functional>

#include "sessiond/kernel/bpf/generator.h"
#include "sessiond/kernel/model/event_filter.h"

namespace tracer::sessiond::bpf {

// How a tally's operands are found.
struct Operands {
  std::function<void(const filter::Input&)> load;  // an integer, into r0
  std::function<const kernel::Source&(const filter::Input&)> source;
};

// Counts the event whose number is in r0, and goes on. Clobbers `cursor`.
void write_tally(Generator& code, const kernel::Tally& tally, const Operands& operands);

}  // namespace tracer::sessiond::bpf
