#pragma once

// The thread that talks to the daemons. Callers hold the lock.

namespace tracer::library {

// After a fork it waits 5 ms to connect, since most children call exec at once. Returns 0 or an
// error number.
int start_helper(bool after_fork);
void wake_helper();
// Needs no lock, and is safe in a signal handler.
void wake_helper_from_probe();
void forget_helper();  // in a forked child

// Releases the lock while it waits. The connections end, but events go on into the rings.
void stop_helper();

}  // namespace tracer::library
