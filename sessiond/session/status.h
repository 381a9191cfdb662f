#pragma once

#include "sessiond/apps/application_server.h"

namespace tracer::sessiond {

// What a session's worker shows to other threads. It is immutable, and replaced after each command,
// so a status can be given while a command waits for the disk.
struct SessionView {
  TraceOrigin origin;
  std::shared_ptr<const Config> config;
  std::string output = {};
  bool active = false;
  bool has_started = false;
  bool is_for_command = false;  // `tracer record` made the session
  std::vector<std::shared_ptr<TraceHandle>> traces = {};
  std::string backend = {};
  AppliedRules kernel_rules = {};
  std::vector<std::string> kernel_problems = {};
  uint64_t snapshots = 0;
  ChunksStatus chunks = {};
  std::string rotation_problem = {};
};

// Adds what the application server and the consumer know. If the consumer does not answer within
// `timeout_ns`, its previous totals are given, with a warning. With 0 it is not asked, which is for
// right after a flush.
SessionStatus collect_status(const SessionView& view, uint64_t session,
                             ApplicationServer& applications, ConsumerProcess& consumer,
                             uint64_t timeout_ns);

}  // namespace tracer::sessiond
