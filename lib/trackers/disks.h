#pragma once

#include <unordered_map>

#include "lib/trackers/threads.h"

namespace tracer::trackers {

constexpr uint64_t sector_size = 512;

// "254:0"
std::string device_number(uint32_t device);

// Who asked for a disk request, and with what.
struct Origin {
  ThreadId thread = no_thread;
  StringId call = 0;
  StringId file = 0;
};

struct Request {
  enum class Operation : uint8_t { read, write, other };

  uint32_t machine = 0;
  uint32_t device = 0;
  Operation operation = Operation::other;
  bool has_failed = false;
  uint64_t sector = 0;
  uint64_t sectors = 0;
  Origin origin = {};
  // Each is missing if the trace does not have that step.
  std::optional<uint64_t> queued_ns = {};
  std::optional<uint64_t> issued_ns = {};
  std::optional<uint64_t> completed_ns = {};
};

struct BlockEvent {
  uint32_t dev = 0, nr_sector = 0;
  uint64_t sector = 0;
  int64_t rwbs = 0, error = 0, errors = 0;
  TRACKER_FIELDS(dev, nr_sector, sector, rwbs, error, errors)
};
struct BioQueue : BlockEvent {
  static constexpr std::string_view names = "block_bio_queue";
};
struct RequestInsert : BlockEvent {
  static constexpr std::string_view names = "block_rq_insert";
};
struct RequestIssue : BlockEvent {
  static constexpr std::string_view names = "block_rq_issue";
};
struct RequestComplete : BlockEvent {
  static constexpr std::string_view names = "block_rq_complete";
};

// Follows each request from the thread that asked for it, through its queue, to its completion.
class Disks final : public Tracker {
 public:
  explicit Disks(Machine& machine);

  [[nodiscard]] StringId name_of(uint32_t device) const {
    const auto found = names_.find(device);
    return found == names_.end() ? 0 : found->second;
  }
  void on_loss(Cpu* /*cpu*/) override { abandon(); }
  void finish() override { abandon(); }
  void archive(Archive& archive) override { archive(names_, depths_, bios_, requests_); }

  Signal<const Thread&> submitted;
  // With the number of requests that the device has, this one included.
  Signal<const Request&, uint32_t> issued;
  // Also for one whose completion the trace lacks.
  Signal<const Request&> finished;

 private:
  struct DumpedDisk;
  struct BackMerge;
  struct FrontMerge;
  struct RequestMerge;
  struct Requeue;
  struct Place {
    uint32_t device;
    uint64_t sector;

    bool operator==(const Place&) const = default;
  };
  struct Hash {
    size_t operator()(const Place& place) const { return place.sector / 8 + place.device; }
  };
  using Requests = std::unordered_multimap<Place, Request, Hash>;

  [[nodiscard]] Request request_of(const BlockEvent& block) const;
  static Place place_of(const Request& request) { return {request.device, request.sector}; }
  Requests::iterator find(const Place& place, bool is_issued);
  Request adopt(Request request, Thread* thread);
  Requests::iterator add(const Request& request);
  // Gives up on every request in progress.
  void abandon();

  void on_dumped(const Event& event, const DumpedDisk& disk);
  void on_queue(const Event& event, const BioQueue& block);
  void on_insert(const Event& event, const RequestInsert& block);
  void on_back_merge(const Event& event, const BackMerge& block);
  void on_front_merge(const Event& event, const FrontMerge& block);
  void on_merge(const Event& event, const RequestMerge& block);
  void on_issue(const Event& event, const RequestIssue& block);
  void on_requeue(const Event& event, const Requeue& block);
  void on_complete(const Event& event, const RequestComplete& block);

  Threads& threads_ = machine_.use<Threads>();
  std::unordered_map<uint32_t, StringId> names_;
  std::unordered_map<uint32_t, uint32_t> depths_;
  std::unordered_map<Place, Request, Hash> bios_;  // not yet in a device's queue
  Requests requests_;
};

}  // namespace tracer::trackers
