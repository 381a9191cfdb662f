#pragma once

#include "lib/analyses/query.h"

namespace tracer::output {

struct Report {
  std::string html;               // of under 20 MiB
  std::vector<Finding> findings;  // the most telling first
  std::vector<std::string> caveats;
};

// With every analysis that the trace allows. `title` is the trace's name.
Report make_report(analyses::Query& query, const std::string& title,
                   const analyses::Query::OnProgress& on_progress);

}  // namespace tracer::output
