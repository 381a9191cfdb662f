#pragma once

namespace tracer::consumerd {

// Serves the session daemon until it is gone, however it went, and then completes every trace.
void serve_session_daemon();

}  // namespace tracer::consumerd
