#include "lib/trackers/disks.h"

#include <fmt/core.h>

namespace tracer::trackers {
namespace {

// The bits of LTTng's rwbs.
constexpr int64_t write_bit = 1 << 0;
constexpr int64_t discard_bit = 1 << 1;
constexpr int64_t read_bit = 1 << 2;
constexpr int64_t flush_bit = 1 << 8;

// A flush has no place, and its events do not agree on one.
constexpr uint64_t flush_sector = UINT64_MAX;
// More than this are in progress only if their later events are missing.
constexpr size_t max_in_progress = 1U << 17U;
// The same, at one place.
constexpr size_t max_compared = 64;

}  // namespace

std::string device_number(uint32_t device) {
  constexpr uint32_t minor_bits = 20;
  return fmt::format("{}:{}", device >> minor_bits, device & ((1U << minor_bits) - 1));
}

struct Disks::DumpedDisk {
  static constexpr std::string_view names = "lttng_statedump_block_device";
  uint32_t dev = 0;
  std::string_view diskname;
  TRACKER_FIELDS(dev, diskname)
};
struct Disks::BackMerge : BlockEvent {
  static constexpr std::string_view names = "block_bio_backmerge";
};
struct Disks::FrontMerge : BlockEvent {
  static constexpr std::string_view names = "block_bio_frontmerge";
};
struct Disks::RequestMerge : BlockEvent {
  static constexpr std::string_view names = "block_rq_merge";
};
struct Disks::Requeue : BlockEvent {
  static constexpr std::string_view names = "block_rq_requeue";
};

Disks::Disks(Machine& machine) : Tracker(machine) {
  subscribe<&Disks::on_dumped>();
  subscribe<&Disks::on_queue>();
  subscribe<&Disks::on_insert>();
  subscribe<&Disks::on_back_merge>();
  subscribe<&Disks::on_front_merge>();
  subscribe<&Disks::on_merge>();
  subscribe<&Disks::on_issue>();
  subscribe<&Disks::on_requeue>();
  subscribe<&Disks::on_complete>();
}

Request Disks::request_of(const BlockEvent& block) const {
  using Operation = Request::Operation;
  const int64_t bits = block.rwbs;
  Request request{.machine = machine_.index,
                  .device = block.dev,
                  .has_failed = (block.error | block.errors) != 0,
                  .sector = block.sector,
                  .sectors = block.nr_sector};
  if (request.sectors == 0) {
    if ((bits & flush_bit) != 0) request.sector = flush_sector;
  } else if ((bits & discard_bit) == 0 && (bits & (write_bit | read_bit)) != 0) {
    request.operation = (bits & write_bit) != 0 ? Operation::write : Operation::read;
  }
  return request;
}

// The oldest, unless completions go unrecorded and the older ones are long over.
Disks::Requests::iterator Disks::find(const Place& place, bool is_issued) {
  auto best = requests_.end();
  auto next = requests_.find(place);
  for (size_t count = 0; next != requests_.end() && next->first == place && count < max_compared;
       ++next, ++count) {
    if (next->second.issued_ns.has_value() != is_issued) continue;
    if (best == requests_.end() ||
        (next->second.issued_ns < best->second.issued_ns) != machine_.coverage.is_partial)
      best = next;
  }
  return best;
}

Request Disks::adopt(Request request, Thread* thread) {
  if (const auto earlier = bios_.extract(place_of(request))) {
    request.origin = earlier.mapped().origin;
    request.queued_ns = earlier.mapped().queued_ns;
  } else if (thread != nullptr) {
    const Call& call = thread->call;
    request.origin = call.type != nullptr ? Origin{thread->id, call.name, call.file}
                                          : Origin{thread->id, 0, thread->faulted_file};
    thread->has_submitted_io = true;
    submitted(*thread);
  }
  return request;
}

Disks::Requests::iterator Disks::add(const Request& request) {
  if (requests_.size() >= max_in_progress) abandon();
  return requests_.emplace(place_of(request), request);
}

void Disks::on_dumped(const Event& /*event*/, const DumpedDisk& disk) {
  names_[disk.dev] = model_.strings.intern(disk.diskname);
}

void Disks::on_queue(const Event& event, const BioQueue& block) {
  Request seen = request_of(block);
  seen.queued_ns = model_.now_ns;
  // Those for a device that only passes them on never become requests.
  if (bios_.size() >= max_in_progress) bios_.clear();
  bios_.erase(place_of(seen));
  bios_.emplace(place_of(seen), adopt(seen, threads_.outside_interrupt(event)));
}

void Disks::on_insert(const Event& event, const RequestInsert& block) {
  Request seen = request_of(block);
  seen.queued_ns = model_.now_ns;
  if (find(place_of(seen), false) == requests_.end())
    add(adopt(seen, threads_.outside_interrupt(event)));
}

void Disks::on_back_merge(const Event& /*event*/, const BackMerge& block) {
  bios_.erase(place_of(request_of(block)));
}

// The request that it joins now begins here.
void Disks::on_front_merge(const Event& /*event*/, const FrontMerge& block) {
  const Place place = place_of(request_of(block));
  const Place joined{place.device, place.sector + block.nr_sector};
  bios_.erase(joined);
  const auto found = find(joined, false);
  if (found == requests_.end()) return;
  bios_.erase(place);
  Request request = requests_.extract(found).mapped();
  request.sector = place.sector;
  add(request);
}

void Disks::on_merge(const Event& /*event*/, const RequestMerge& block) {
  const Place place = place_of(request_of(block));
  bios_.erase(place);
  if (const auto found = find(place, false); found != requests_.end()) requests_.erase(found);
}

void Disks::on_issue(const Event& event, const RequestIssue& block) {
  const Request seen = request_of(block);
  auto found = find(place_of(seen), false);
  if (found == requests_.end()) found = add(adopt(seen, threads_.outside_interrupt(event)));
  Request& request = found->second;
  request.sectors = seen.sectors;
  request.issued_ns = model_.now_ns;
  issued(request, ++depths_[request.device]);
}

void Disks::on_requeue(const Event& /*event*/, const Requeue& block) {
  const auto found = find(place_of(request_of(block)), true);
  if (found == requests_.end()) return;
  found->second.issued_ns.reset();
  --depths_[block.dev];
}

void Disks::on_complete(const Event& event, const RequestComplete& block) {
  const Request seen = request_of(block);
  // Whatever is woken next here was waiting for the disk.
  Cpu* cpu = event.cpu;
  if (cpu != nullptr && !cpu->frames.empty()) cpu->frames.back().cause = State::block;
  // A write that needed a flush is completed a second time, with nothing in it.
  if (seen.sectors == 0 && seen.sector != flush_sector) return;
  Request request = seen;
  if (const auto found = find(place_of(seen), true); found != requests_.end()) {
    request = requests_.extract(found).mapped();
    if (seen.sectors < request.sectors) {
      Request rest = request;
      rest.sector += seen.sectors;
      rest.sectors -= seen.sectors;
      requests_.emplace(place_of(rest), rest);
      request.sectors = seen.sectors;
    } else {
      --depths_[request.device];
    }
  } else if (const auto queued = find(place_of(seen), false); queued != requests_.end()) {
    request.origin = requests_.extract(queued).mapped().origin;
  } else {
    request = adopt(seen, nullptr);
  }
  request.has_failed = seen.has_failed;
  request.completed_ns = model_.now_ns;
  finished(request);
  if (cpu == nullptr || !cpu->frames.empty()) return;
  cpu->served = request.origin.thread;
  cpu->served_ns = model_.now_ns;
}

void Disks::abandon() {
  for (const auto& [place, request] : requests_) finished(request);
  requests_.clear();
  bios_.clear();
  depths_.clear();
}

}  // namespace tracer::trackers
