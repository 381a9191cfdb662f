#pragma once

namespace tracer {

// From now on, the missing pages of a mapped file that someone has cut short read as zeros, which
// readers of rings and traces take for damage. Otherwise they would be a SIGBUS.
void tolerate_truncated_files();

}  // namespace tracer
