#pragma once

// For the few files that instantiate Client::call.

#include "cli/client.h"
#include "lib/protocol/connection.h"

namespace tracer::cli {

template <typename Request>
typename Request::Reply Client::call(const Request& request) {
  return connection_->call(request);
}

}  // namespace tracer::cli
