#include "lib/analysis/model/disks.h"

#include <fmt/core.h>

namespace tracer::analysis {
namespace {

// The bits of LTTng's rwbs.
constexpr int64_t write_bit = 1 << 0;
constexpr int64_t discard_bit = 1 << 1;
constexpr int64_t read_bit = 1 << 2;
constexpr int64_t flush_bit = 1 << 8;

// A flush has no place, and its events do not agree on one.
constexpr uint64_t flush_sector = UINT64_MAX;
// More than this are in progress only if their later events are missing.
constexpr size_t most_in_progress = 1U << 17U;
// The same, at one place.
constexpr size_t most_compared = 64;

}  // namespace

std::string device_number(uint32_t device) {
  constexpr uint32_t minor_bits = 20;
  return fmt::format("{}:{}", device >> minor_bits, device & ((1U << minor_bits) - 1));
}

Request Disks::read_request(const Fields& fields) {
  using Operation = Request::Operation;
  const int64_t bits = fields.integer(3);
  Request request{.device = static_cast<uint32_t>(fields.integer(0)),
                  .has_failed = fields.integer(4) != 0,
                  .sector = static_cast<uint64_t>(fields.integer(1)),
                  .sectors = static_cast<uint32_t>(fields.integer(2))};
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
  for (size_t count = 0; next != requests_.end() && next->first == place && count < most_compared;
       ++next, ++count) {
    if (next->second.issued_ns.has_value() != is_issued) continue;
    if (best == requests_.end() ||
        (next->second.issued_ns < best->second.issued_ns) != world_.is_partial)
      best = next;
  }
  return best;
}

Request Disks::adopt(Request request, Thread* thread) {
  if (const auto earlier = submitted_.extract(place_of(request))) {
    request.origin = earlier.mapped().origin;
    request.queued_ns = earlier.mapped().queued_ns;
  } else if (thread != nullptr) {
    const Call& call = thread->call;
    request.origin = call.type != nullptr ? Origin{thread->id, call.name, call.file}
                                          : Origin{thread->id, 0, thread->faulted_file};
    thread->has_submitted_io = true;
    world_.tell(&Observer::on_submit, *thread);
  }
  return request;
}

Disks::Requests::iterator Disks::add(const Request& request) {
  if (requests_.size() >= most_in_progress) abandon();
  return requests_.emplace(place_of(request), request);
}

void Disks::issue(const Request& seen, Thread* thread) {
  auto found = find(place_of(seen), false);
  if (found == requests_.end()) found = add(adopt(seen, thread));
  Request& request = found->second;
  request.sectors = seen.sectors;
  request.issued_ns = world_.now_ns;
  world_.tell(&Observer::on_issue, request, ++depths_[request.device]);
}

void Disks::advance(Role role, Thread* thread, const Fields& fields) {
  Request seen = read_request(fields);
  const Place place = place_of(seen);
  if (role == Role::request_issue) return issue(seen, thread);
  if (role == Role::bio_queue || role == Role::request_insert) {
    seen.queued_ns = world_.now_ns;
    if (role == Role::request_insert) {
      if (find(place, false) == requests_.end()) add(adopt(seen, thread));
      return;
    }
    // Those for a device that only passes them on never become requests.
    if (submitted_.size() >= most_in_progress) submitted_.clear();
    submitted_.erase(place);
    submitted_.emplace(place, adopt(seen, thread));
  } else if (role == Role::request_requeue) {
    const auto found = find(place, true);
    if (found == requests_.end()) return;
    found->second.issued_ns.reset();
    --depths_[place.device];
  } else if (role == Role::bio_front_merge) {
    // The request that it joins now begins here.
    const Place joined{place.device, place.sector + seen.sectors};
    submitted_.erase(joined);
    const auto found = find(joined, false);
    if (found == requests_.end()) return;
    submitted_.erase(place);
    Request request = requests_.extract(found).mapped();
    request.sector = place.sector;
    add(request);
  } else {
    submitted_.erase(place);
    const auto found = role == Role::request_merge ? find(place, false) : requests_.end();
    if (found != requests_.end()) requests_.erase(found);
  }
}

ThreadId Disks::complete(const Fields& fields) {
  const Request seen = read_request(fields);
  // A write that needed a flush is completed a second time, with nothing in it.
  if (seen.sectors == 0 && seen.sector != flush_sector) return nobody;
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
  request.completed_ns = world_.now_ns;
  world_.tell(&Observer::on_request, request);
  return request.origin.thread;
}

void Disks::abandon() {
  for (const auto& [place, request] : requests_) world_.tell(&Observer::on_request, request);
  requests_.clear();
  submitted_.clear();
  depths_.clear();
}

}  // namespace tracer::analysis
