#pragma once

#include <functional>

#include "lib/protocol/model.h"
#include "lib/trace/trace.h"

namespace tracer::cli {

// Several times a second, gives `show` the trace, with options that read what is new in it.
// Returns when the session has stopped or is gone, or when the options' end is reached.
void follow(SessionStatus session, ctf::ReadOptions options,
            const std::function<void(const trace::Trace&, const ctf::ReadOptions&)>& show);

}  // namespace tracer::cli
