#pragma once

#include "lib/analysis/inquiry.h"

namespace tracer::analysis {

struct Report {
  std::string html;               // of under 20 MiB
  std::vector<Finding> findings;  // the most telling first
};

// With every analysis that the trace allows. `title` is the trace's name.
Report make_report(Inquiry& inquiry, const std::string& title,
                   const Inquiry::OnProgress& on_progress);

}  // namespace tracer::analysis
