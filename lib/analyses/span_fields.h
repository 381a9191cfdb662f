#pragma once

#include "lib/analyses/analysis.h"
#include "lib/trackers/spans.h"

namespace tracer::analyses {

// For each span, "order = 7, path = \"/cart\"". They are read in a further pass, so that the spans
// that are not shown cost nothing.
std::vector<std::string> read_span_fields(const Context& context, const std::vector<Span>& spans);

}  // namespace tracer::analyses
