#pragma once

#include <list>
#include <thread>

#include "lib/protocol/commands.h"
#include "sessiond/apps/user_recording.h"
#include "sessiond/common/descriptors.h"
#include "sessiond/common/host.h"

namespace tracer::sessiond {

// Serves the instrumented processes from one thread, which owns them and each session's
// UserRecording. That thread waits for no application, disk or consumer. Any other may call this.
class ApplicationServer {
 public:
  // What one session asks of applications.
  struct Subscriber {
    std::shared_ptr<const Variables> variables;  // that applications may be allowed to set
    ProcessScope processes = {};
    std::unique_ptr<UserRecording> recording = {};
  };

  ApplicationServer();
  ApplicationServer(const ApplicationServer&) = delete;
  ApplicationServer& operator=(const ApplicationServer&) = delete;
  ~ApplicationServer();

  void listen(Fd listener);

  // `session` is a number that the caller chooses.
  void subscribe(uint64_t session, const std::shared_ptr<const Variables>& variables,
                 const ProcessScope& processes);
  void unsubscribe(uint64_t session);
  // Runs `visit(recording, applications)` on the server's thread, if the session subscribes.
  void visit(
      uint64_t session,
      const std::function<void(std::unique_ptr<UserRecording>&, const ApplicationMap&)>& visit);

  // Sends all applications whatever the sessions now want of them, and waits at most `timeout_ns`
  // until they have obeyed. Returns those that did not.
  std::vector<std::string> update_applications(uint64_t timeout_ns);
  // Has the applications that the session records run their state-dump callbacks, and waits at most
  // a second for them.
  void dump_state(uint64_t session);

  size_t registered_count();
  command::Applications list();

 private:
  // A command's wait for applications to answer.
  struct Wait {
    Requests Application::*kind;
    std::map<uint64_t, uint64_t> requests = {};  // by application
    std::vector<uint64_t> awaited = {};
    std::promise<void> done = {};
  };

  void run();
  void accept();
  void refuse(const ucred& peer, std::string reason);
  void attend(uint64_t number);
  void serve(Application& application);
  void flush(Application& application);
  void describe(Application& application);
  void remove(Application& application);
  void tick();
  [[nodiscard]] bool has_answered(const Wait& wait, uint64_t number) const;
  // `ask` sends a request of the kind, or returns false. Returns those that did not answer in time.
  std::vector<std::string> ask_and_wait(Requests Application::*kind, uint64_t timeout_ns,
                                        const std::function<bool(Application&)>& ask);

  EventLoop loop_;
  Fd listener_;
  Acceptor acceptor_{2};
  std::map<pid_t, Refusal> refused_;  // lately; each comes again within five seconds
  SchemaStore schemas_;
  ApplicationMap applications_;
  std::map<uint64_t, Subscriber> subscribers_;
  std::list<Wait*> waits_;
  std::set<uint64_t> awaiting_room_;
  std::set<uint64_t> premature_;  // applications whose plans are, as Plan explains
  std::set<uint64_t> provisional_;
  std::map<uint32_t, size_t> connections_;  // by user
  uint64_t next_number_;
  bool needs_ticks_ = false;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace tracer::sessiond
