#pragma once

#include "sessiond/session/session.h"

namespace tracer::sessiond {

// The sessions by name, and each user's current one. Any thread may call this.
class SessionRegistry {
 public:
  Services services;

  // `pid` is the requester's.
  std::shared_ptr<Session> create(const command::Create& request, const Credentials& user,
                                  pid_t pid);
  SessionStatus destroy(const std::shared_ptr<Session>& session, bool outwaits_consumer = false);
  // Side by side, so that none waits for another's disk.
  void destroy_all();

  // Among those that the user may see, which for root is all. An empty name means the current one.
  std::shared_ptr<Session> find(const std::string& name, uint32_t uid);
  std::vector<std::shared_ptr<Session>> all(uint32_t uid = 0) const;
  command::Sessions list(uint32_t uid);
  command::Done set_current(const std::string& name, uint32_t uid);

 private:
  std::string reserve_name(const command::Create& request, const std::string& date);
  std::string current_name(uint32_t uid);

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Session>> sessions_;  // the oldest first
  std::set<std::string> names_;                     // also of those whose folders are being made
  std::map<uint32_t, std::string> current_;         // by user
};

}  // namespace tracer::sessiond
