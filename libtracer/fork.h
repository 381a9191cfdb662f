#pragma once

namespace tracer::library {

// Makes a forked child trace on, under its own pid. False if memory ran out.
bool follow_forks();

}  // namespace tracer::library
