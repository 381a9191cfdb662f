#include "lib/trackers/interrupts.h"

#include <fmt/core.h>

#include "lib/trackers/syscalls.h"

namespace tracer::trackers {
namespace {

constexpr std::array<std::pair<std::string_view, State>, 11> softirqs{{
    {"HI", State::interrupt},
    {"TIMER", State::timer},
    {"NET_TX", State::network},
    {"NET_RX", State::network},
    {"BLOCK", State::block},
    {"IRQ_POLL", State::block},
    {"TASKLET", State::interrupt},
    {"SCHED", State::interrupt},
    {"HRTIMER", State::timer},
    {"RCU", State::interrupt},
    {"other", State::interrupt},
}};

struct VectorEntry {
  static constexpr std::string_view names = "x86_irq_vectors_*_entry";
};
struct IrqExit {
  static constexpr std::string_view names = "irq_handler_exit,x86_irq_vectors_*_exit";
};
struct SoftirqExit {
  static constexpr std::string_view names = "irq_softirq_exit,softirq_exit";
};
struct TimerEntry {
  static constexpr std::string_view names =
      "timer_hrtimer_expire_entry,hrtimer_expire_entry,timer_expire_entry";
};
struct TimerExit {
  static constexpr std::string_view names =
      "timer_hrtimer_expire_exit,hrtimer_expire_exit,timer_expire_exit";
};

}  // namespace

struct Interrupts::TimerInit {
  static constexpr std::string_view names = "timer_hrtimer_init,hrtimer_init";
  uint64_t hrtimer = 0;
  TRACKER_FIELDS(hrtimer)
};

struct Interrupts::TimerStart {
  static constexpr std::string_view names = "timer_hrtimer_start,hrtimer_start";
  uint64_t hrtimer = 0, softexpires = 0;
  TRACKER_FIELDS(hrtimer, softexpires)
};

bool shows_timers(const Coverage& coverage) {
  return coverage.has_all<TimerEntry>() || coverage.has_all<VectorEntry>();
}

Interrupts::Interrupts(Machine& machine) : Tracker(machine) {
  for (const auto& [name, cause] : softirqs) softirq_names_.push_back(model_.strings.intern(name));
  subscribe<&Interrupts::on_irq>();
  subscribe<&Interrupts::on_softirq>();
  subscribe<&Interrupts::on_timer_init>();
  subscribe<&Interrupts::on_timer_start>();
  machine.subscribe(
      [this](const ctf::EventClass& type) { return handler_without_fields(*type.declaration); });
}

Handler Interrupts::handler_without_fields(const ctf::EventType& type) {
  const auto entering = [this](Frame frame) -> Handler {
    return [this, frame](const Event& event) { enter(event, frame); };
  };
  const auto leaving = [this](Frame::Kind kind) -> Handler {
    return [this, kind](const Event& event) { leave(event, kind); };
  };
  if (matches<VectorEntry>(type)) {
    const size_t begin = VectorEntry::names.find('*');
    const std::string name = type.name.substr(begin, type.name.rfind('_') - begin);
    return entering({Frame::Kind::hard, name == "local_timer" ? State::timer : State::interrupt,
                     model_.strings.intern(name)});
  }
  if (matches<TimerEntry>(type)) return entering({Frame::Kind::timer, State::timer, 0});
  if (matches<IrqExit>(type)) return leaving(Frame::Kind::hard);
  if (matches<SoftirqExit>(type)) return leaving(Frame::Kind::soft);
  return matches<TimerExit>(type) ? leaving(Frame::Kind::timer) : Handler();
}

void Interrupts::enter(const Event& event, Frame frame) {
  constexpr size_t max_depth = 8;  // more can only mean that exits are missing
  if (event.cpu == nullptr) return;
  std::vector<Frame>& frames = event.cpu->frames;
  if (frames.size() == max_depth) frames.clear();
  frame.begin_ns = model_.now_ns;
  frames.push_back(frame);
  if (frame.kind == Frame::Kind::hard && frame.cause != State::timer)
    event.cpu->device_irq_ns = model_.now_ns;
}

void Interrupts::leave(const Event& event, Frame::Kind kind) {
  if (event.cpu == nullptr) return;
  std::vector<Frame>& frames = event.cpu->frames;
  const auto found = std::ranges::find(frames.rbegin(), frames.rend(), kind, &Frame::kind);
  if (found == frames.rend()) return;
  const Frame frame = *found;
  frames.erase(std::prev(found.base()), frames.end());
  const uint64_t whole_ns = model_.now_ns - frame.begin_ns;
  // A timer's time belongs to the interrupt that runs it.
  const bool is_timer = kind == Frame::Kind::timer;
  if (!frames.empty()) frames.back().nested_ns += is_timer ? frame.nested_ns : whole_ns;
  if (!is_timer)
    handled({frame.name, kind == Frame::Kind::soft, *event.cpu, whole_ns - frame.nested_ns});
}

void Interrupts::on_irq(const Event& event, const IrqEntry& entry) {
  StringId& name = irq_names_[static_cast<uint16_t>(entry.irq)];
  // Several devices may share a line.
  if (name == 0 || !model_.strings[name].starts_with(entry.name))
    name = model_.strings.intern(fmt::format("{} (IRQ {})", entry.name, entry.irq));
  threads_.of(event);  // its contexts may name the thread that it interrupts
  enter(event, {Frame::Kind::hard, State::interrupt, name});
}

void Interrupts::on_softirq(const Event& event, const SoftirqEntry& entry) {
  const size_t number = std::min(entry.vec, softirqs.size() - 1);
  const Thread* thread = threads_.outside_interrupt(event);
  State cause = softirqs[number].second;
  // A packet for this machine is delivered before its sender's call returns.
  if (softirqs[number].first == "NET_RX" && thread != nullptr && event.cpu != nullptr &&
      thread->call.type != nullptr && thread->call.type->may_send &&
      event.cpu->device_irq_ns < thread->call.begin_ns)
    cause = State::thread;
  enter(event, {Frame::Kind::soft, cause, softirq_names_[number]});
}

void Interrupts::on_timer_init(const Event& event, const TimerInit& timer) {
  if (Thread* thread = threads_.outside_interrupt(event)) thread->timer = timer.hrtimer;
}

void Interrupts::on_timer_start(const Event& event, const TimerStart& timer) {
  Thread* thread = threads_.outside_interrupt(event);
  // A sleeper prepares its timer just before. The scheduler's own timers are old ones.
  if (thread == nullptr || thread->timer != timer.hrtimer) return;
  // It is due on the wall clock or on the monotonic one.
  const uint64_t epoch_ns = event.record.type->stream->clock.offset_ns;
  const uint64_t due = timer.softexpires - (timer.softexpires > epoch_ns ? epoch_ns : 0);
  thread->timer_due_ns = model_.time_of(event.record) + (due - event.record.time_ns);
}

}  // namespace tracer::trackers
