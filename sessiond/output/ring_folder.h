#pragma once

#include <atomic>

#include "lib/base/time.h"
#include "lib/protocol/ring_folder.h"
#include "sessiond/common/executor.h"
#include "sessiond/output/output_folder.h"

namespace tracer::sessiond {

// A session's rings as files, with all that `tracer recover` needs beside them. It is deleted with
// the session, so it is left only by a daemon that died.
//
// Its disk may stall like any other, so a worker does all that touches the files.
class RingFolder : public std::enable_shared_from_this<RingFolder> {
 public:
  RingFolder(const std::string& shm_path, const std::string& session, const Credentials& owner);

  // Any thread may call these, and they do not block.
  [[nodiscard]] const std::string& shm_path() const { return shm_path_; }
  Executor& worker() { return worker_; }
  void describe(std::string record);
  // Only about the latest 8 MiB are kept.
  void add_state(std::string records);
  void remove_rings(const std::string& name);
  Future<void> remove();
  [[nodiscard]] std::string problem() const;

  // Posts a job whose progress is_stalled() watches.
  template <typename Job>
  auto post_watched(Job job) {
    if (watched_jobs_ == 0) progressed_at_ = monotonic_ns();
    ++watched_jobs_;
    return worker_.post([self = shared_from_this(), job = std::move(job)] {
      const std::shared_ptr<void> on_exit(nullptr, [&](void* /*none*/) {
        self->progressed_at_ = monotonic_ns();
        --self->watched_jobs_;
      });
      return job();
    });
  }
  [[nodiscard]] bool is_stalled() const;
  [[nodiscard]] bool is_describing() const { return descriptions_ != 0; }

  // These are for the worker's jobs.
  SharedFd create_rings(const std::string& name, const ring::Geometry& geometry);
  void describe_rings(const ring_folder::Rings& rings) {
    append(description_, ring_folder::encode_rings(rings));
  }

 private:
  struct Log {
    Fd file;
    uint64_t size = 0;
  };

  [[nodiscard]] Fd create(const std::string& name) const;
  void append(Log& log, std::string_view bytes) const;
  void note_failure(const std::function<void()>& action);

  std::unique_ptr<OutputFolder> parent_;
  const std::string shm_path_;
  Folder folder_;
  Log description_;
  Log state_;

  Worker worker_{"tracer-rings"};
  std::atomic<uint64_t> watched_jobs_ = 0;
  std::atomic<uint64_t> descriptions_ = 0;
  std::atomic<uint64_t> progressed_at_ = 0;
  std::atomic<uint64_t> queued_state_bytes_ = 0;
  mutable std::mutex mutex_;
  std::string problem_;
};

}  // namespace tracer::sessiond
