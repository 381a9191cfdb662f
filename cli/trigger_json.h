#pragma once

// What the commands on triggers need of the JSON library, which trigger_json.cpp compiles once.

#include "cli/client.h"
#include "lib/protocol/triggers.h"

namespace tracer::cli {

void print_json(const command::Triggers& triggers);

int socket_of(const Client& client);

}  // namespace tracer::cli
