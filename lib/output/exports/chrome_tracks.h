#pragma once

#include <fmt/core.h>

#include <unordered_map>

#include "lib/trackers/model.h"

namespace tracer::output {

using trackers::Model;
using trackers::ThreadId;

// The Trace Event format knows a thread by two numbers. They are its ids unless another thread has
// those.
class Tracks {
 public:
  using Track = std::pair<int64_t, int64_t>;  // process and thread
  enum class Group : uint8_t { cpus, unknown_threads };

  Track of_cpu(Group group, const Model& model, const ctf::Record& record) {
    const bool is_cpus = group == Group::cpus;
    int64_t& pid = groups_[{group, record.machine}];
    if (pid == 0) pid = record.machine != 0 ? take_spare(10'000) : is_cpus ? 5'000'000 : 6'000'000;
    const Track track{pid, pid + 2 + record.cpu};
    if (!names.contains(track)) {
      names[track] = {(is_cpus ? "CPUs" : "Unknown threads") + model.on_machine(record.machine),
                      record.cpu < 0 ? "any CPU" : fmt::format("CPU {}", record.cpu)};
    }
    return track;
  }

  Track of_thread(const Model& model, ThreadId thread) {
    const ThreadId process = model.process_of(thread);
    const Track track{number_of(model, process), number_of(model, thread)};
    const auto name = [&](ThreadId named, int64_t number) {
      const int32_t id = model.identities[named].tid;
      return number == id ? model.name_of(named) : fmt::format("{} ({})", model.name_of(named), id);
    };
    if (!names.contains(track)) {
      names[track] = {name(model.leader_of(process), track.first) +
                          model.on_machine(model.identities[thread].machine),
                      name(thread, track.second)};
    }
    return track;
  }

  std::map<Track, std::pair<std::string, std::string>> names;

 private:
  int64_t take_spare(int64_t count) { return std::exchange(next_spare_, next_spare_ + count); }
  int64_t number_of(const Model& model, ThreadId thread) {
    int64_t& number = numbers_[thread];
    const int32_t id = model.identities[thread].tid;
    if (number == 0) number = taken_.insert(id).second ? id : take_spare(1);
    return number;
  }

  int64_t next_spare_ = 7'000'000;  // above every id that Linux gives
  std::map<std::pair<Group, uint32_t>, int64_t> groups_;
  std::unordered_map<ThreadId, int64_t> numbers_;
  std::unordered_set<int32_t> taken_;
};

}  // namespace tracer::output
