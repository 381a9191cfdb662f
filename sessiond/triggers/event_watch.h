#pragma once

#include "sessiond/session/state.h"
#include "sessiond/triggers/capturer.h"

namespace tracer::sessiond::triggers {

// An event condition: an unlisted session that records the rule's events into a tap. Only the
// running command may make, flush, report on or destroy one.
class EventWatch {
 public:
  // The rule is in force on return. `variables` is null if the filter reads none.
  EventWatch(State& state, const Credentials& owner, const ConditionSpec& condition,
             std::shared_ptr<Variables> variables, Notes& notes);
  EventWatch(const EventWatch&) = delete;
  EventWatch& operator=(const EventWatch&) = delete;
  ~EventWatch() { withdraw(); }

  // Readable when receive() has work.
  [[nodiscard]] int fd() const { return tap_.get(); }
  // Passes on what has come, at most a socket's worth. It takes none of the state's locks.
  void receive(const std::function<void(const Matches&)>& fire);
  [[nodiscard]] std::vector<std::string> capture_problems() const { return capturer_.problems(); }

  // Afterwards the tap holds every match so far that it has room for.
  void flush() const { trace_->flush(); }
  void report(TriggerStatus& status) const;

 private:
  void start(const ConditionSpec& condition, Notes& notes);
  void withdraw() noexcept;

  State& state_;
  Capturer capturer_;
  Fd tap_;
  std::list<Session>::iterator session_;
  const TraceHandle* trace_ = nullptr;
  bool shares_variables_;
};

}  // namespace tracer::sessiond::triggers
