#pragma once

#include "lib/trackers/threads.h"

namespace tracer::trackers {

struct IrqEntry {
  static constexpr std::string_view names = "irq_handler_entry";
  int64_t irq = 0;
  std::string_view name;
  TRACKER_FIELDS(irq, name)
};

struct SoftirqEntry {
  static constexpr std::string_view names = "irq_softirq_entry,softirq_entry";
  size_t vec = 0;
  TRACKER_FIELDS(vec)
};

// Whether a timer's wake-up can be told from one by the thread that it interrupts.
bool shows_timers(const Coverage& coverage);

struct Interrupt {
  StringId name;
  bool is_soft;
  const Cpu& cpu;
  uint64_t own_ns;  // without those nested in it
};

// The interrupts and timers that each CPU is handling, and the timer that each thread has set.
class Interrupts final : public Tracker {
 public:
  explicit Interrupts(Machine& machine);

  void archive(Archive& archive) override { archive(irq_names_); }

  Signal<const Interrupt&> handled;

 private:
  struct TimerInit;
  struct TimerStart;

  Handler handler_without_fields(const ctf::EventType& type);
  void enter(const Event& event, Frame frame);
  void leave(const Event& event, Frame::Kind kind);

  void on_irq(const Event& event, const IrqEntry& entry);
  void on_softirq(const Event& event, const SoftirqEntry& entry);
  void on_timer_init(const Event& event, const TimerInit& timer);
  void on_timer_start(const Event& event, const TimerStart& timer);

  Threads& threads_ = machine_.use<Threads>();
  std::unordered_map<uint16_t, StringId> irq_names_;
  std::vector<StringId> softirq_names_;
};

}  // namespace tracer::trackers
