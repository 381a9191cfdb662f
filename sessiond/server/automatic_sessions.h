#pragma once

namespace tracer::sessiond {

// Has `tracer daemon start` load the sessions that are to start with the daemon, if there are any.
// Its complaints go to this daemon's standard error.
void load_automatic_sessions();

}  // namespace tracer::sessiond
