#include "cli/trigger_json.h"

#include <cstdio>

#include "cli/client_call.h"
#include "lib/protocol/triggers_json.h"

namespace tracer::cli {

template command::TriggerDone Client::call(const command::AddTrigger&);
template command::TriggerDone Client::call(const command::RemoveTrigger&);
template command::TriggerDone Client::call(const command::Listen&);
template command::Triggers Client::call(const command::ListTriggers&);

void print_json(const command::Triggers& triggers) {
  const nlohmann::json object = triggers;
  static_cast<void>(
      puts(object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).c_str()));
}

int socket_of(const Client& client) { return client.connection().fd(); }

}  // namespace tracer::cli
