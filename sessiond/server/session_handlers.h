#pragma once

#include "lib/protocol/connection.h"
#include "sessiond/session/session_registry.h"

namespace tracer::sessiond {

// Routes one user's requests about sessions. The arguments must outlive the result.
Connection::Handlers session_handlers(SessionRegistry& sessions, const Credentials& user);

}  // namespace tracer::sessiond
