#pragma once

// The thread that talks to the daemons. Callers hold the lock.

namespace tracer::library {

// A forked child is given a moment first, since most call exec at once. Gives 0 or an error number.
int start_helper(bool after_fork);
void wake_helper();

// Lets go of the lock while it waits. The connections end, but events go on into the rings.
void stop_helper();

}  // namespace tracer::library
