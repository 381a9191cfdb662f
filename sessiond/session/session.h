#pragma once

#include "sessiond/apps/user_recording.h"
#include "sessiond/kernel/recording/recording.h"
#include "sessiond/output/chunks.h"

namespace tracer::sessiond {

class Session {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // If not 0, the session records only the applications that descend from `ancestor`, and in the
  // kernel only `command` and what it starts.
  Session(ConsumerProcess& consumer, TraceOrigin origin, pid_t ancestor, pid_t command);

  [[nodiscard]] const std::string& name() const { return origin_.session; }
  [[nodiscard]] uint32_t owner() const { return origin_.owner.uid; }
  // It serves a trigger, and no command on sessions sees it. Its name is none that a user can give.
  [[nodiscard]] bool is_trigger() const { return static_cast<bool>(origin_.tap); }
  [[nodiscard]] bool is_active() const { return active_; }
  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] pid_t ancestor() const { return ancestor_; }
  [[nodiscard]] const std::shared_ptr<Variables>& variables() const { return origin_.variables; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  // After each of these, applications need new plans. They let go of the state's lock while the
  // kernel works.
  void change(Lock& lock, Settings settings, Notes& notes);
  void start(Lock& lock, Notes& notes);
  void stop(Lock& lock);

  // These let go of the lock while the disk works. A folder that the request names is written with
  // the requester's rights, and the session's own with its owner's.
  command::Archive snapshot(Lock& lock, const ApplicationMap& applications,
                            const command::Snapshot& request, const Credentials& requester);
  command::Archive rotate(Lock& lock, const ApplicationMap& applications);
  void clear(Lock& lock, const ApplicationMap& applications);
  void set_snapshot_output(Lock& lock, const SnapshotOutput& output);
  void schedule_rotation(Lock& lock, const command::ScheduleRotation& request);

  // How long until the schedule wants a rotation; 0 for now. If it is waiting for the chunk to
  // grow, `alarm` will be signalled.
  [[nodiscard]] uint64_t time_to_rotation(const Fd& alarm) const;
  void postpone_rotation(const std::string& reason);

  // The last call, made without the lock. A session that has rotated archives its last chunk.
  std::optional<command::Archive> close(SessionStatus& status);

  void extend_plan(const Application& application, Plan& plan);
  void describe(const Application& application);
  void forget(const Application& application);
  [[nodiscard]] bool records(const Application& application) const {
    return !is_trigger() && user_ && user_->records(application);
  }
  // Once a second, for as long as it returns true.
  bool tick() { return user_ && user_->tick(); }

  [[nodiscard]] std::vector<const TraceHandle*> traces() const;
  [[nodiscard]] SessionStatus status() const;

 private:
  void update(Lock& lock, bool active, Notes& notes);
  // Says anew what exists, for a snapshot or a new chunk.
  void dump_state(Lock& lock, const ApplicationMap& applications, bool freezes_rings = false);
  command::Archive write_snapshot(const command::Snapshot& request, const Credentials& requester);
  void dump_kernel_state(Lock& lock);
  void require_chunks() const;
  void require_snapshot_mode() const;
  ChunkInfo switch_chunk(Lock& lock, const ApplicationMap& applications, bool clears);
  ChunkInfo complete_chunk(bool clears, bool& has_switched);
  void apply_retention(Lock& lock);
  void add_variables_of_filters(Notes& notes);

  ConsumerProcess& consumer_;
  TraceOrigin origin_;
  pid_t ancestor_;
  pid_t command_;
  Settings settings_;
  bool active_ = false;
  bool has_started_ = false;
  uint64_t snapshots_ = 0;
  Chunks chunks_;               // used by the running command alone
  ChunksStatus chunks_status_;  // a copy for those who hold only the lock
  uint64_t timer_started_ = 0;
  uint64_t postponed_until_ = 0;
  std::string rotation_problem_;
  std::map<uint32_t, uint64_t> skipped_before_clear_;  // by stream class
  std::unique_ptr<UserRecording> user_;
  std::unique_ptr<kernel::Recording> kernel_;
};

}  // namespace tracer::sessiond
