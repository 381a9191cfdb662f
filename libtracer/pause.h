#pragma once

// Starting and ending both of the library's threads. Callers hold the lock.

namespace tracer::library {

// Unless they are paused. Returns 0 or an error number.
int start_threads(bool after_fork);

// Pauses nest. Both release the lock while they wait.
void pause_threads();
// Returns 0, or an error number if the pause continues.
int resume_threads();

}  // namespace tracer::library
