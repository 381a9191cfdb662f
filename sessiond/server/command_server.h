#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "sessiond/triggers/engine.h"

namespace tracer::sessiond {

// Gives each command-line client a thread, so that one that stalls delays nobody, and decides when
// the daemon is no longer needed.
class CommandServer {
 public:
  explicit CommandServer(bool transient);
  CommandServer(const CommandServer&) = delete;
  CommandServer& operator=(const CommandServer&) = delete;
  // Lets running commands finish, then removes every trigger and session.
  ~CommandServer();

  [[nodiscard]] ApplicationServer& applications() { return sessions_.services.applications; }
  void add_client(Fd socket);

  // Becomes readable when the daemon should exit.
  [[nodiscard]] int exit_fd() const { return exit_event_.get(); }

  // For a transient daemon that its starter never came to.
  void exit_if_unused();

 private:
  struct Client {
    Fd socket;
    uint32_t uid = 0;
    std::atomic<bool> connected = true;
    std::thread thread;
  };

  void serve(Client& client, Fd socket);
  command::Daemon control(const command::DaemonControl& request, const Credentials& user);
  void begin_exit_if_unused(size_t own_clients);
  void begin_exit();
  void destroy_everything();

  SessionRegistry sessions_;
  triggers::Engine triggers_{sessions_};
  Fd exit_event_;
  std::mutex mutex_;  // guards what follows
  std::list<Client> clients_;
  bool transient_;
  bool exiting_ = false;
};

}  // namespace tracer::sessiond
