#pragma once

namespace tracer::library {

// Keeps the helper from holding the process alive once the calling thread, if it is the main one,
// has called pthread_exit and the program's other threads have ended.
void watch_main_thread();

}  // namespace tracer::library
