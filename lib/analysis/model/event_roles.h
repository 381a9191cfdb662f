#pragma once

// What each event means to the model, under any of its names, and where its fields are.

#include <array>
#include <string_view>
#include <vector>

#include "lib/ctf/read/record.h"

namespace tracer::analysis {

// The comments give the order of each role's values in Fields.
enum class Role : uint8_t {
  none,
  // Threads
  dumped_thread,  // tid, pid, name, file table, vtid
  inner_id,       // tid, vtid
  application,    // pid, name
  fork,           // parent tid, child tid, child pid, child name, vtids
  exec,           // tid, old tid, path
  exit,           // tid, name
  // Scheduling
  context_switch,  // previous tid, name, priority, state; next tid, name, priority
  waking,          // tid, CPU, name
  wakeup,          // the same; this may happen on the woken thread's CPU, long after its cause
  first_wakeup,    // the same
  migration,       // tid, CPU
  // Interrupts
  irq_entry,      // number, name
  vector_entry,   //
  hard_exit,      //
  softirq_entry,  // number
  softirq_exit,   //
  timer_entry,    //
  timer_exit,     //
  timer_init,     // address
  timer_start,    // address, earliest time
  // System calls
  call_entry,
  call_exit,
  call_path,    // path
  dumped_file,  // pid, file table, fd, flags, path
  // Disks
  dumped_disk,     // device, name
  bio_queue,       // device, sector, sectors, operation
  bio_back_merge,  // the same, as are the rest
  bio_front_merge,
  request_insert,
  request_issue,
  request_requeue,
  request_merge,
  request_complete,  // and the error
  // Memory
  user_fault,    // address
  kernel_fault,  // address
  cache_add,     // device, inode, index, order
  // Applications
  span_begin,  // id
  span_end,    // id
  sample,      // tid, kernel stack, user stack, ip
};

// The values that a role reads. Any may be missing.
class Fields {
 public:
  static constexpr size_t most = 7;

  // Which of them, if any, each member of a structure is.
  class Places {
   public:
    Places() = default;
    // `names` has commas between its parts, and bars between a part's alternatives.
    Places(const std::vector<const ctf::Node*>& members, std::string_view names);
    [[nodiscard]] bool empty() const { return slots_.empty(); }

   private:
    friend class Fields;
    std::vector<uint8_t> slots_;
  };

  Fields(const Places& places, ctf::Siblings members) {
    const ctf::Value* value = members.first;
    for (const uint8_t slot : places.slots_) {
      if (value == members.last) break;
      values_[slot] = value;
      value += value->extent;
    }
  }

  [[nodiscard]] const ctf::Value* operator[](size_t slot) const { return values_[slot]; }
  [[nodiscard]] int64_t integer(size_t slot, int64_t otherwise = 0) const {
    return values_[slot] != nullptr && values_[slot]->is_integer() ? values_[slot]->integer()
                                                                   : otherwise;
  }
  [[nodiscard]] int32_t id(size_t slot) const { return static_cast<int32_t>(integer(slot, -1)); }
  [[nodiscard]] std::string_view text(size_t slot) const {
    return values_[slot] != nullptr ? values_[slot]->text() : "";
  }

 private:
  std::array<const ctf::Value*, most + 1> values_{};  // the last takes what nobody wants
};

struct Meaning {
  Role role = Role::none;
  std::string_view fields = {};   // for Fields::Places
  std::string_view subject = {};  // the name of the call, span or vector
};

// Spans go by their fields too, so they are not among these.
Meaning meaning_of(std::string_view event_name);
Meaning meaning_of(const ctf::EventClass& type);

inline bool is_of_kernel(const ctf::Block& environment) {
  return environment.text("domain") == "kernel";
}

// The session daemon writes it, so its events happened on no CPU and in no traced thread.
inline bool is_state_stream(const ctf::StreamClass& stream) {
  return stream.id == 0 && stream.trace->is_ours();
}

// Also before the class is compiled.
bool has_field(const ctf::EventClass& type, std::string_view name);
std::vector<const ctf::Node*> members_of(const ctf::Node& structure);

}  // namespace tracer::analysis
