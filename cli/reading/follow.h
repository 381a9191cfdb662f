#pragma once

#include <functional>

#include "lib/ctf/read/reader.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// Several times a second, gives `show` a reader of what the session has recorded since the last.
// Returns when the session has stopped or is gone, or when the options' end is reached.
void follow(SessionStatus session, ctf::ReadOptions options,
            const std::function<void(ctf::Reader&)>& show);

}  // namespace tracer::cli
