#pragma once

#include <set>

#include "lib/analysis/model/disks.h"
#include "lib/analysis/model/enabled.h"
#include "lib/analysis/model/open_files.h"
#include "lib/analysis/model/scheduler.h"
#include "lib/ctf/read/reader.h"

namespace tracer::analysis {

// The parts of the model. Events that only an unwanted part reads are not decoded.
namespace part {
enum : uint32_t {
  scheduling = 1U << 0U,
  causes = 1U << 1U,  // of wake-ups, and the interrupts themselves
  calls = 1U << 2U,
  files = 1U << 3U,
  disks = 1U << 4U,
  memory = 1U << 5U,
  spans = 1U << 6U,
  samples = 1U << 7U,
  history = 1U << 8U,
};
}  // namespace part

// Threads, CPUs, interrupts, open files and disk queues, built from a trace's records in order.
class Model {
 public:
  struct Totals {
    uint64_t events = 0;
    uint64_t lost_events = 0;
    uint64_t lost_packets = 0;
    uint64_t first_ns = 0;
    uint64_t unfinished_spans = 0;
    ThreadId first_program = nobody;  // the first to call exec
  };

  Model(const Enabled& enabled, uint32_t parts);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // Both come before the first record.
  void subscribe(Observer& observer) { world_.observers.push_back(&observer); }
  void watch(const std::string& event) { watched_.insert(event); }

  void add(const ctf::Record& record, ctf::Reader& reader);
  // At the last record, or at this time if that is later.
  void finish(uint64_t end_ns);

  [[nodiscard]] uint32_t parts() const { return parts_; }
  [[nodiscard]] World& world() { return world_; }
  [[nodiscard]] const World& world() const { return world_; }
  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] OpenFiles& files() { return files_; }
  [[nodiscard]] const Disks& disks() const { return disks_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  using Cpu = Scheduler::Cpu;
  struct Note {
    Role role = Role::none;
    bool is_kernel = false;
    bool is_on_cpu = false;  // and not written by the session daemon
    bool is_watched = false;
    Name subject = 0;
    const CallClass* call = nullptr;
    Fields::Places fields = {};
    Fields::Places contexts = {};
  };
  struct OpenSpan {
    Name name;
    ThreadId thread;
    uint64_t begin_ns;
    StateTimes times;
  };

  Note make_note(const ctf::EventClass& type);
  void lose(const ctf::Record& loss, const ctf::Reader& reader);
  Thread* thread_of(const Note& note, Cpu* cpu, const ctf::Contents& contents);
  void add_life_event(const Note& note, Cpu* cpu, const Fields& fields);
  void add_cpu_event(const Note& note, Cpu& cpu, const Fields& fields);
  void add_thread_event(const Note& note, Thread& thread, const Fields& fields,
                        const ctf::Contents& contents);
  void fork(Cpu* cpu, const Fields& fields);
  void exec(Cpu* cpu, const Fields& fields);
  void leave_call(const Note& note, Thread& thread, const Fields& fields, ctf::Siblings all);
  void add_span_event(const Note& note, const Thread* thread, uint64_t id);
  Name name_of_irq(const Fields& fields);

  uint32_t parts_;
  bool has_switches_;
  World world_;
  Scheduler scheduler_;
  CallClasses call_classes_{world_.names};
  OpenFiles files_{world_};
  Disks disks_{world_};
  ctf::ClassNotes<Note> notes_;
  std::set<std::string> watched_;
  std::unordered_map<uint64_t, OpenSpan> open_spans_;
  std::unordered_map<int64_t, Name> irq_names_;
  std::vector<Name> softirq_names_;
  Totals totals_;
  uint64_t wall_offset_ns_ = 0;
  bool has_begun_ = false;
  Thread unknown_thread_;  // of a call that is whole in one event
};

}  // namespace tracer::analysis
