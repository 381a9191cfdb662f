// Any bytes are refused as the daemon expects, or give requests that survive being sent again.

#include "lib/protocol/commands_json.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/triggers_json.h"

namespace tracer::command {
namespace {

using nlohmann::json;

std::string encode(const json& message) {
  std::string bytes;
  json::to_cbor(message, bytes);
  return bytes;
}

template <typename Request>
void convert(const json& message) {
  json request;
  try {
    if (message.at("request").get<std::string>() != Request::id) return;
    request = message.at("body").get<Request>();
  } catch (const json::exception&) {
    return;
  }
  // Compared as bytes, since a NaN equals nothing.
  const std::string bytes = encode(request);
  if (encode(decode_message(bytes).get<Request>()) != bytes) abort();
}

template <typename... Requests>
void convert_any(const json& message) {
  const auto id = message.find("request");
  if (id != message.end() && id->is_string()) (convert<Requests>(message), ...);
}

void decode(std::string_view bytes) {
  json message;
  try {
    message = decode_message(bytes);
  } catch (const ConnectionLost&) {
    return;
  }
  convert_any<Create, EnableChannel, DisableChannel, EnableRules, DisableRules, AddContext, Track,
              SetVariables, Start, Stop, Destroy, Snapshot, SetSnapshotOutput, Rotate,
              ScheduleRotation, Clear, SetSession, Status, ListSessions, ListApplications,
              ListKernelEvents, DaemonControl, AddTrigger, RemoveTrigger, ListTriggers, Listen>(
      message);
}

}  // namespace
}  // namespace tracer::command

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tracer::command::decode({data, size});
  return 0;
}
