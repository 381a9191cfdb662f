#include "lib/analysis/model/model.h"

#include <fmt/core.h>

namespace tracer::analysis {
namespace {

using Frame = Scheduler::Frame;

constexpr size_t history_bytes = 32 * mebibyte;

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

// Any of these wants it. Switches say which thread an event is of, so they are always read.
uint32_t parts_that_read(Role role) {
  if (role <= Role::context_switch) return UINT32_MAX;
  if (role <= Role::migration) return part::scheduling;
  if (role <= Role::timer_start) return part::causes;
  if (role <= Role::call_path) return part::calls;
  if (role == Role::dumped_file) return part::files;
  if (role <= Role::request_complete) return part::disks;
  if (role <= Role::cache_add) return part::memory;
  return role == Role::sample ? part::samples : part::spans;
}

// A 32-bit kernel's results have no sign in some traces.
int64_t result_of(const ctf::Value* value) {
  if (value == nullptr || !value->is_integer()) return 0;
  const auto narrow = static_cast<int32_t>(value->bits);
  if (value->node->size != 32) return value->integer();
  return is_error(narrow) ? int64_t{narrow} : int64_t{static_cast<uint32_t>(narrow)};
}

}  // namespace

Model::Model(const Enabled& enabled, uint32_t parts)
    : parts_(parts),
      has_switches_(enabled.has(Role::context_switch)),
      scheduler_(world_,
                 {has_switches_, enabled.has(Role::waking),
                  enabled.has(Role::irq_entry) && enabled.has(Role::softirq_entry) &&
                      (enabled.has(Role::timer_entry) || enabled.has(Role::vector_entry))}) {
  if ((parts & part::history) != 0) {
    world_.history = std::make_unique<PagedArray<Interval>>(history_bytes);
    world_.history->add({});
  }
  subscribe(files_);
  world_.is_partial = enabled.is_partial;
  world_.followed = &enabled.followed;
  for (const auto& [name, cause] : softirqs) softirq_names_.push_back(world_.names.of(name));
}

Model::Note Model::make_note(const ctf::EventClass& type) {
  Meaning meaning = meaning_of(type);
  if ((parts_that_read(meaning.role) & parts_) == 0 && meaning.role > Role::context_switch)
    meaning = {};
  Note note{meaning.role, is_of_kernel(type.stream->trace->metadata().environment),
            !is_state_stream(*type.stream), watched_.contains(type.name),
            world_.names.of(meaning.subject)};
  if (note.role == Role::call_exit) meaning.fields = "ret,duration";
  // An exit that has the duration has the arguments too, and there is no entry.
  if (note.role == Role::call_entry ||
      (note.role == Role::call_exit && type.fields.child("duration") != nullptr))
    note.call = &call_classes_.of(meaning.subject, type.fields);
  note.fields = {members_of(type.fields), meaning.fields};
  note.contexts = {type.contexts(), "tid,vtid,pid,vpid,procname"};
  return note;
}

void Model::lose(const ctf::Record& loss, const ctf::Reader& reader) {
  totals_.lost_events += loss.lost_events;
  totals_.lost_packets += loss.lost_packets;
  if (!is_of_kernel(reader.files().streams[reader.stream_number()].front().folder->environment()))
    return;
  world_.loss_ns = world_.now_ns;
  if (Cpu* cpu = scheduler_.visit(loss.cpu)) scheduler_.lose_events(*cpu);
  disks_.abandon();
}

Name Model::name_of_irq(const Fields& fields) {
  Name& name = irq_names_[static_cast<uint16_t>(fields.integer(0))];
  // Several devices may share a line.
  if (name == 0 || !world_.names[name].starts_with(fields.text(1)))
    name = world_.names.of(fmt::format("{} (IRQ {})", fields.text(1), fields.integer(0)));
  return name;
}

void Model::add_cpu_event(const Note& note, Cpu& cpu, const Fields& fields) {
  switch (note.role) {
    case Role::context_switch:
      return scheduler_.switch_threads(cpu, fields);
    case Role::migration:
      return scheduler_.migrate(fields);
    case Role::irq_entry:
      return scheduler_.enter(cpu, {Frame::Kind::hard, State::interrupt, name_of_irq(fields)});
    case Role::vector_entry: {
      const bool is_timer = world_.names[note.subject] == "local_timer";
      return scheduler_.enter(
          cpu, {Frame::Kind::hard, is_timer ? State::timer : State::interrupt, note.subject});
    }
    case Role::softirq_entry: {
      const size_t number = std::min<size_t>(fields.integer(0), softirqs.size() - 1);
      return scheduler_.enter(cpu,
                              {Frame::Kind::soft, softirqs[number].second, softirq_names_[number]});
    }
    case Role::timer_entry:
      return scheduler_.enter(cpu, {Frame::Kind::timer, State::timer, 0});
    case Role::hard_exit:
      return scheduler_.leave(cpu, Frame::Kind::hard);
    case Role::softirq_exit:
      return scheduler_.leave(cpu, Frame::Kind::soft);
    case Role::timer_exit:
      return scheduler_.leave(cpu, Frame::Kind::timer);
    default:
      return scheduler_.wake(cpu, note.role, fields);
  }
}

void Model::leave_call(const Note& note, Thread& thread, const Fields& fields, ctf::Siblings all) {
  Call& call = thread.call;
  if (note.call != nullptr) {
    const uint64_t duration = std::min<uint64_t>(fields.integer(1), world_.now_ns);
    begin_call(call, *note.call, all, world_.now_ns - duration);
  }
  if (call.type != nullptr && (note.subject == 0 || note.subject == call.name)) {
    const int64_t result = result_of(fields[0]);
    if ((parts_ & part::files) != 0 && thread.id != nobody) files_.leave_call(thread, result, all);
    if (note.call != nullptr || call.begin_ns >= world_.loss_ns)
      world_.tell(&Observer::on_call_exit, thread, result);
  }
  call.type = nullptr;
}

void Model::add_thread_event(const Note& note, Thread& thread, const Fields& fields,
                             const ctf::Contents& contents) {
  switch (note.role) {
    case Role::timer_init:
      thread.timer = fields.integer(0);
      return;
    case Role::timer_start:
      // A sleeper prepares its timer just before. The scheduler's own timers are old ones.
      if (thread.timer == static_cast<uint64_t>(fields.integer(0))) {
        const uint64_t due = fields.integer(1);
        thread.timer_due_ns = due > wall_offset_ns_ ? due - wall_offset_ns_ : due;
      }
      return;
    case Role::call_entry:
      begin_call(thread.call, *note.call, contents.fields, world_.now_ns);
      thread.is_followed = true;
      thread.has_early_wake = thread.has_submitted_io = false;
      thread.timer_due_ns = thread.faulted_file = 0;
      if ((parts_ & part::files) != 0) files_.enter_call(thread);
      return world_.tell(&Observer::on_call_entry, thread);
    case Role::call_exit:
      return leave_call(note, thread, fields, contents.fields);
    case Role::call_path:
      if (thread.call.path.empty()) thread.call.path = fields.text(0);
      return;
    case Role::cache_add:
      return world_.tell(&Observer::on_cache_add, thread, fields);
    default: {
      const auto mapping = files_.mapping_at(thread, fields.integer(0));
      thread.faulted_file = mapping ? mapping->file : 0;
      // Its exit may not be recorded.
      if (note.role == Role::user_fault) thread.call.type = nullptr;
      return world_.tell(&Observer::on_fault, thread, static_cast<uint64_t>(fields.integer(0)),
                         note.role == Role::kernel_fault);
    }
  }
}

void Model::add_span_event(const Note& note, const Thread* thread, uint64_t id) {
  constexpr size_t most_open = 500'000;
  const ThreadId own = thread != nullptr ? thread->id : nobody;
  const StateTimes times = thread != nullptr ? thread->times_until(world_.now_ns) : StateTimes{};
  if (note.role == Role::span_begin) {
    if (open_spans_.size() == most_open) {
      totals_.unfinished_spans += most_open;
      open_spans_.clear();
    }
    open_spans_[id] = {note.subject, own, world_.now_ns, times};
    return;
  }
  const auto found = open_spans_.find(id);
  if (found == open_spans_.end()) return;
  const OpenSpan& open = found->second;
  // A forked child leaves the scopes that its parent was in.
  const int32_t pid = world_.identities[own].pid;
  const int32_t first_pid = world_.identities[open.thread].pid;
  if (pid != first_pid && std::min(pid, first_pid) > 0) return;
  const Span span{open.name,         id,  open.begin_ns,
                  world_.now_ns,     own, world_.identities[own].latest,
                  own != open.thread};
  world_.tell(&Observer::on_span, span,
              span.has_changed_thread
                  ? StateTimes{}
                  : times_between(open.times, times, span.end_ns - span.begin_ns));
  open_spans_.erase(found);
}

void Model::add(const ctf::Record& record, ctf::Reader& reader) {
  // Traces on different clocks meet on the first one's.
  if (!std::exchange(has_begun_, true)) [[unlikely]] {
    wall_offset_ns_ = static_cast<uint64_t>(record.wall_ns) - record.time_ns;
    totals_.first_ns = record.time_ns;
  }
  world_.now_ns = std::max(world_.now_ns, static_cast<uint64_t>(record.wall_ns) - wall_offset_ns_);
  if (record.type == nullptr) return lose(record, reader);
  ++totals_.events;
  const Note& note = notes_.of(*record.type, [this](const auto& type) { return make_note(type); });
  Cpu* cpu = !note.is_on_cpu  ? nullptr
             : note.is_kernel ? scheduler_.visit(record.cpu)
                              : scheduler_.find(record.cpu);
  if (note.is_watched) [[unlikely]] {
    if (const Thread* thread = thread_of(note, cpu, reader.contents()))
      world_.tell(&Observer::on_watched, *thread, record.type->name);
  }
  const Role role = note.role;
  if (role == Role::none) return;
  const bool is_of_cpu = role >= Role::context_switch && role <= Role::timer_exit;
  if (is_of_cpu && cpu == nullptr) return;
  if (is_of_cpu && note.fields.empty()) return add_cpu_event(note, *cpu, {note.fields, {}});

  const ctf::Contents& contents = reader.contents();
  const Fields fields(note.fields, contents.fields);
  if (role < Role::context_switch) return add_life_event(note, cpu, fields);
  if (is_of_cpu) {
    if (cpu->running == nullptr && role != Role::context_switch) thread_of(note, cpu, contents);
    return add_cpu_event(note, *cpu, fields);
  }
  if (role == Role::dumped_file) return files_.dump_file(fields);
  if (role == Role::dumped_disk) return disks_.name_device(fields);
  if (role == Role::request_complete) {
    const ThreadId owner = disks_.complete(fields);
    if (cpu != nullptr) scheduler_.complete_request(*cpu, owner);
    return;
  }
  Thread* thread = thread_of(note, cpu, contents);
  if (role == Role::span_begin || role == Role::span_end)
    return add_span_event(note, thread, fields.integer(0));
  if (role == Role::sample) {
    if (fields[0] != nullptr) thread = world_.thread(fields.id(0));
    if (thread != nullptr) world_.tell(&Observer::on_sample, *thread, record, contents, fields);
    return;
  }
  // A call shows that its thread is in no interrupt, whatever exit is missing.
  if (cpu != nullptr && role == Role::call_entry) cpu->frames.clear();
  if (cpu != nullptr && !cpu->frames.empty() && role != Role::call_exit) thread = nullptr;
  if (role >= Role::bio_queue && role <= Role::request_merge)
    return disks_.advance(role, thread, fields);
  if (thread == nullptr && role == Role::call_exit && note.call != nullptr)
    thread = &unknown_thread_;
  if (thread != nullptr) add_thread_event(note, *thread, fields, contents);
}

void Model::finish(uint64_t end_ns) {
  world_.now_ns = std::max(world_.now_ns, end_ns);
  scheduler_.finish();
  files_.finish();
  disks_.abandon();
  totals_.unfinished_spans += open_spans_.size();
}

}  // namespace tracer::analysis
