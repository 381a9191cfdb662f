#pragma once

#include "lib/protocol/connection.h"
#include "sessiond/session/session_commands.h"

namespace tracer::sessiond {

// Routes each request about sessions to `commands`, which must outlive the result.
Connection::Handlers session_handlers(SessionCommands& commands);

}  // namespace tracer::sessiond
