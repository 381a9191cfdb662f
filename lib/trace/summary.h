#pragma once

#include <map>
#include <set>
#include <vector>

#include "lib/ctf/read/trace_files.h"

namespace tracer::trace {

// What a trace holds. The records may come in any order.
class Summary {
 public:
  struct Counts {
    uint64_t events = 0;
    uint64_t lost_events = 0;
    uint64_t lost_packets = 0;
  };
  struct Stream : Counts {
    std::string path;  // of its first file
    uint64_t files = 0;
    uint64_t bytes = 0;
    int32_t cpu = -1;
  };

  explicit Summary(const ctf::TraceFiles& files);

  void add(const ctf::Record& record, size_t stream_number);
  [[nodiscard]] Counts total() const;

  std::set<std::string> hosts;
  std::set<std::string> producers;
  std::vector<Stream> streams;
  std::map<std::string, uint64_t> by_event;
  ctf::Record first{.wall_ns = INT64_MAX};
  ctf::Record last{.wall_ns = INT64_MIN};

 private:
  ctf::ClassCache<uint64_t*> counters_;
};

}  // namespace tracer::trace
