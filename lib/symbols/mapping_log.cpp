#include "lib/symbols/mapping_log.h"

#include <algorithm>
#include <numeric>

namespace tracer::symbols {
namespace {

constexpr uint32_t disputed = UINT32_MAX;

}  // namespace

void MappingLog::apply(const Change& change) {
  Process& process = processes_[change.pid];
  if (change.kind == Change::Kind::space) {
    const auto parent = processes_.find(change.parent);
    process.map = parent != processes_.end() ? parent->second.map : Process().map;
    process.since_ns = change.wall_ns;
  } else {
    if (process.map.use_count() > 1) process.map = std::make_shared<AddressMap>(*process.map);
    process.map->map(change.mapping);
  }
  process.version = ++applied_;
}

void MappingLog::add_common(const Mapping& mapping) {
  const std::vector<Mapping> earlier = common_.within(mapping.start, mapping.end);
  common_.map(mapping);
  for (const Mapping& other : earlier) {
    if (other.object != mapping.object ||
        other.start - other.offset != mapping.start - mapping.offset)
      common_.map({other.start, other.end, 0, disputed});
  }
}

// A listed mapping holds from the start of its address space. If another was there before, each
// gets the half of the time between them that is nearer to it.
void MappingLog::sort() {
  std::ranges::stable_sort(changes_, {}, &Change::wall_ns);
  std::vector<int64_t> recorded_ns;
  for (Change& change : changes_) {
    // In this trial run, an object's number is that of its change.
    Change trial = change;
    trial.mapping.object = recorded_ns.size();
    recorded_ns.push_back(change.wall_ns);
    if (change.kind == Change::Kind::listed) {
      const Process& process = processes_[change.pid];
      change.wall_ns = process.since_ns;
      for (const Mapping& earlier : process.map->within(change.mapping.start, change.mapping.end))
        change.wall_ns =
            std::max(change.wall_ns, std::midpoint(recorded_ns[earlier.object], trial.wall_ns));
    }
    if (change.kind != Change::Kind::space) add_common(change.mapping);
    apply(trial);
  }
  std::ranges::stable_sort(changes_, {}, &Change::wall_ns);
  processes_.clear();
  applied_ = 0;
}

const MappingLog::Process* MappingLog::replay(int64_t pid, int64_t wall_ns) {
  while (applied_ < changes_.size() && changes_[applied_].wall_ns <= wall_ns)
    apply(changes_[applied_]);
  const auto found = processes_.find(pid);
  return found != processes_.end() ? &found->second : nullptr;
}

std::optional<Mapping> MappingLog::find(int64_t pid, uint64_t address, int64_t wall_ns) {
  const Process* process = replay(pid, wall_ns);
  return process != nullptr ? process->map->at(address) : std::nullopt;
}

std::optional<Mapping> MappingLog::find_below(int64_t pid, uint64_t address, int64_t wall_ns) {
  const Process* process = replay(pid, wall_ns);
  return process != nullptr ? process->map->below(address) : std::nullopt;
}

std::optional<Mapping> MappingLog::find_common(uint64_t address) const {
  const std::optional<Mapping> found = common_.at(address);
  return found && found->object != disputed ? found : std::nullopt;
}

size_t MappingLog::version(int64_t pid, int64_t wall_ns) {
  const Process* process = replay(pid, wall_ns);
  return process != nullptr ? process->version : 0;
}

}  // namespace tracer::symbols
