#pragma once

// The library's second thread, for what needs the program's descriptors: running its state-dump
// callbacks, and calling exit() when its last thread has ended. Callers hold the lock.

#include <cstddef>

namespace tracer::library {

// Does nothing unless there is such work. Not for the helper, whose descriptors it would share.
// Gives 0 or an error number.
int start_companion();
// Lets go of the lock while it waits.
void stop_companion();

// While the calling thread lives, the library's threads cannot be all that keeps the process alive.
// From its end on, the companion looks out for that.
void watch_this_thread();

// The threads that the library did not start, with an ended main thread. 0 without /proc.
size_t count_other_threads();

}  // namespace tracer::library
