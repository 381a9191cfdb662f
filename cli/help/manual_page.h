#pragma once

namespace tracer::cli {

// tracer.1, in roff, from the same descriptions as the help.
void print_manual_page();

}  // namespace tracer::cli
