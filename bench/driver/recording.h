#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/driver/contender.h"
#include "lib/base/error.h"

namespace tracer::bench {

class EventsLost : public Error {
 public:
  using Error::Error;
};

// What one command to a workload took, summed over its threads.
struct Burst {
  [[nodiscard]] double ns_per_event() const { return elapsed_ns / static_cast<double>(events); }
  [[nodiscard]] double cpu_ns_per_event() const { return cpu_ns / static_cast<double>(events); }

  uint64_t events = 0;
  double elapsed_ns = 0;
  double cpu_ns = 0;
  uint64_t page_faults = 0;
};

// A running bench/workload/workload.c.
class Workload {
 public:
  Workload(const Environment& environment, std::string_view name);
  explicit Workload(Command command);
  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  test::Result finish() { return process_.wait(); }
  Burst run(std::string_view command, uint64_t amount, uint64_t parameter);
  [[nodiscard]] uint64_t emitted() const { return emitted_; }

 private:
  Process process_;
  uint64_t emitted_ = 0;
};

// A started session that records the workload into files, through a discarding ring of 4 x 4 MiB.
class Session {
 public:
  explicit Session(const Contender& contender, const std::vector<std::string>& contexts = {},
                   const std::string& filter = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] uint64_t stream_bytes() const;
  // Returns once the consumer has stopped writing.
  void wait_for_consumer() const;
  // Returns whether every event was kept. Throws if the trace is too small to hold what the
  // tracer says it kept.
  [[nodiscard]] bool stop(uint64_t emitted) const;
  // Throws EventsLost, since a dropped event is cheaper than a recorded one.
  void stop_without_loss(uint64_t emitted) const;

 private:
  const Contender& contender_;
  std::string folder_;
};

// A session and its workload, with every page of the writers' rings touched once.
struct Recording {
  // This many of the largest events fit the ring, however late the consumer is.
  static constexpr uint64_t burst_events = 200'000;

  explicit Recording(const Contender& contender, const std::vector<std::string>& contexts = {},
                     uint64_t threads = 1);
  // A burst, followed by time for the consumer to catch up.
  Burst burst(std::string_view command, uint64_t threads = 1);
  void stop_without_loss() const { session.stop_without_loss(workload.emitted()); }

  Session session;
  Workload workload;
};

}  // namespace tracer::bench
