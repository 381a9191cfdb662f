#pragma once

// The thread that talks to the daemons. Callers hold the lock.

namespace tracer::library {

// After a fork it waits 5 ms to connect, since most children call exec at once. Returns 0 or an
// error number.
int start_helper(bool after_fork);
void wake_helper();

// Releases the lock while it waits. The connections end, but events go on into the rings.
void stop_helper();

}  // namespace tracer::library
