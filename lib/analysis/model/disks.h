#pragma once

#include <unordered_map>

#include "lib/analysis/model/world.h"

namespace tracer::analysis {

constexpr uint64_t sector_size = 512;

// "254:0"
std::string device_number(uint32_t device);

// Follows each request from the thread that asked for it, through its queue, to its completion.
class Disks {
 public:
  explicit Disks(World& world) : world_(world) {}

  void name_device(const Fields& fields) { names_[fields.id(0)] = world_.names.of(fields.text(1)); }
  [[nodiscard]] Name name_of(uint32_t device) const {
    const auto found = names_.find(device);
    return found == names_.end() ? 0 : found->second;
  }

  // `thread` is null in an interrupt.
  void advance(Role role, Thread* thread, const Fields& fields);
  // Returns whose request it was.
  ThreadId complete(const Fields& fields);
  // Gives up on every request in progress.
  void abandon();

 private:
  struct Place {
    uint32_t device;
    uint64_t sector;

    bool operator==(const Place&) const = default;
  };
  struct Hash {
    size_t operator()(const Place& place) const { return place.sector / 8 + place.device; }
  };
  using Requests = std::unordered_multimap<Place, Request, Hash>;

  static Request read_request(const Fields& fields);
  static Place place_of(const Request& request) { return {request.device, request.sector}; }
  Requests::iterator find(const Place& place, bool is_issued);
  Request adopt(Request request, Thread* thread);
  Requests::iterator add(const Request& request);
  void issue(const Request& seen, Thread* thread);

  World& world_;
  std::unordered_map<uint32_t, Name> names_;
  std::unordered_map<uint32_t, uint32_t> depths_;
  std::unordered_map<Place, Request, Hash> submitted_;  // not yet in a device's queue
  Requests requests_;
};

}  // namespace tracer::analysis
