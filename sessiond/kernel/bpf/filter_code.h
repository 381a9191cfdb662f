#pragma once

#include <functional>

#include "sessiond/kernel/bpf/text_code.h"
#include "sessiond/kernel/model/event_filter.h"

namespace tracer::sessiond::bpf {

// Of the filters in one program. A jump reaches 32,767 instructions, and the kernel adds some.
constexpr size_t max_filter_instructions = 16000;

// What a filter runs on, and where it goes next.
struct FilterSite {
  std::span<const kernel::Source> fields;
  Label if_accepted;
  Label if_rejected;
  Label if_busy;  // every text buffer of this CPU is in use
  Address duration = {frame};
  std::function<void()> load_event_number = {};  // into r0, for a tally that has none
};

// Translates the tallies and the filter. The code never goes on at its end, and clobbers `cursor`
// and `held`. Throws if the filter is beyond a limit.
void write_filter(Generator& code, TextBuffers& buffers, const kernel::EventFilter& filter,
                  const FilterSite& site);

}  // namespace tracer::sessiond::bpf
