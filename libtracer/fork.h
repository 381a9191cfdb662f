#pragma once

namespace tracer::library {

// Makes a forked child go on tracing, under its own pid. False if memory ran out.
bool install_fork_handlers();

}  // namespace tracer::library
