#include "cli/output/json_output.h"

#include "lib/protocol/commands_json.h"
#include "lib/protocol/triggers_json.h"

namespace tracer::cli {
namespace {

using nlohmann::json;

// Names and paths need not be UTF-8, but JSON must be.
void write_json(const json& object, FILE* stream = stdout) {
  const std::string text = object.dump(-1, ' ', false, json::error_handler_t::replace);
  static_cast<void>(fputs((text + '\n').c_str(), stream));
}

}  // namespace

void print_json(const SessionStatus& session, FILE* stream) { write_json(session, stream); }

void print_json(const std::vector<SessionStatus>& sessions) {
  write_json({{"sessions", sessions}});
}

void print_json(const command::Sessions& sessions) { write_json(sessions); }

void print_json(const command::Applications& applications) { write_json(applications); }

void print_json(const command::KernelEvents& events) { write_json(events); }

void print_json(const command::Archive& archive) { write_json(archive); }
void print_json(const command::Triggers& triggers) { write_json(triggers); }

void print_json(const std::vector<SnapshotOutput>& outputs) { write_json({{"outputs", outputs}}); }

void print_json(const command::Daemon& daemon) {
  json object = daemon;
  object.erase("exiting");
  write_json(object);
}

void print_json(const std::string& key, const std::vector<std::string>& names) {
  write_json(json::object({{key, names}}));
}

void print_recovered_json(const Totals& totals) {
  write_json({{"events", totals.events},
              {"bytes", totals.bytes},
              {"lost_events", totals.lost_events},
              {"damaged_regions", totals.damaged_regions}});
}

}  // namespace tracer::cli
