#pragma once

// The library's one thread, which talks to the daemons. Callers hold the lock.

#include <pthread.h>

namespace tracer::library {

// A forked child is given a moment first, since most call exec at once.
void start_helper(bool after_fork);
void wake_helper();

// Lets go of the lock while it waits. The process then records nothing.
void stop_helper();

// Starts a thread with every signal blocked. Returns false if it cannot.
bool start_quiet_thread(pthread_t& thread, void* (*body)(void*), void* argument);

}  // namespace tracer::library
