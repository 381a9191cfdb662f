#pragma once

#include <set>

#include "sessiond/kernel/backend/backend.h"
#include "sessiond/kernel/bpf/maps.h"
#include "sessiond/kernel/bpf/program.h"

namespace tracer::sessiond::bpf {

constexpr uint32_t thread_id_limit = 1U << 22U;  // the kernel's PID_MAX_LIMIT

// Which tasks a session records. Programs read it from shared memory, so it changes without any
// of them being attached again.
class Scope {
 public:
  // If `command` is not 0, only that process is followed, from its next exec, and its descendants.
  // If it is negative, there is none, and threads are added by follow().
  Scope(const kernel::Btf& btf, Detacher& detacher, pid_t command);

  void set_trackers(const Config& config);
  [[nodiscard]] bool follows(uint64_t tid) const;
  void follow(uint64_t tid);
  [[nodiscard]] int notes() const { return notes_.get(); }

  // Goes on if the current task, or one of the others, is to be recorded.
  void check(Generator& code, const std::vector<Expression>& others, Label if_rejected) const;

  // Leaves in r1 the address of the current thread's byte, in an array of thread_id_limit.
  void find_thread_byte(Generator& code, int array) const;

 private:
  struct Key {
    uint64_t list;
    uint64_t value;
    bool operator<(const Key& other) const {
      return std::pair(list, value) < std::pair(other.list, other.value);
    }
  };

  void set_listed(const Key& key, bool is_listed);
  void find_pid(Generator& code, Label if_absent) const;
  void check_trackers(Generator& code, const Expression& task, Address key,
                      Label if_rejected) const;
  void follow_command(const kernel::Btf& btf, Detacher& detacher);

  pid_t command_;
  SharedArray modes_;    // a byte for each tracked attribute
  SharedArray threads_;  // a byte for each thread id
  SharedArray pids_;     // two bits for each, which spare the commonest tracker a hash look-up
  Fd notes_ = create_array("tracer_notes", 8 * TRACER_NOTES, 1);
  Fd listed_;
  std::set<Key> keys_;
  Expression tid_;  // these are of the current task
  std::vector<Expression> attributes_;
  std::vector<Program> programs_;
};

}  // namespace tracer::sessiond::bpf
