#include "lib/analysis/view/thread_tracker.h"

namespace tracer::analysis {
namespace {

bool describes_threads(Role role) {
  return role == Role::dumped_thread || role == Role::inner_id || role == Role::application ||
         role == Role::fork || role == Role::exec || role == Role::context_switch;
}

}  // namespace

void ThreadTracker::learn(Role role, const ctf::Record& record, ctf::Siblings fields) {
  const bool is_dumped = role == Role::dumped_thread || role == Role::inner_id;
  const auto describe = [&](std::string_view tid_field, std::string_view pid_field,
                            std::string_view name) {
    const auto tid = fields.integer(tid_field);
    if (!tid) return;
    Thread& thread = threads_[*tid];
    if (const auto pid = fields.integer(pid_field)) thread.pid = pid;
    if (!name.empty()) thread.name = name;
    if (is_dumped && !thread.inner_tid) thread.inner_tid = fields.integer("vtid");
  };
  if (role == Role::context_switch) {
    describe("prev_tid", "", fields.text("prev_comm"));
    describe("next_tid", "", fields.text("next_comm"));
    if (const auto next = fields.integer("next_tid")) running_[record.cpu] = *next;
  } else if (role == Role::fork) {
    describe("child_tid", "child_pid", fields.text("child_comm"));
  } else if (role == Role::exec) {
    const std::string_view program = fields.text("filename");
    describe("tid", "tid", program.substr(program.rfind('/') + 1));
  } else if (is_dumped) {
    describe("tid", "pid", fields.text("name"));
  } else {
    describe("pid", "pid", fields.text("procname"));
  }
}

std::optional<int64_t> ThreadTracker::from_contexts(ctf::Siblings contexts,
                                                    std::optional<int64_t> running) {
  std::optional<int64_t> tid = contexts.integer("tid");
  std::optional<int64_t> pid = contexts.integer("pid");
  if (const auto inner = contexts.integer("vtid"); inner && !tid) {
    if (running && running != inner && threads_[*running].inner_tid == inner) return running;
    tid = inner;
    pid = contexts.integer("vpid");
  }
  if (!tid) return running;
  Thread& thread = threads_[*tid];
  if (pid) thread.pid = pid;
  if (const std::string_view name = contexts.text("procname"); !name.empty()) thread.name = name;
  return tid;
}

std::optional<int64_t> ThreadTracker::observe(const ctf::Record& record, ctf::Reader& reader) {
  // Switches may be among what was lost.
  if (record.type == nullptr) {
    running_.erase(record.cpu);
    return std::nullopt;
  }
  const Note& note = notes_.of(*record.type, [](const ctf::EventClass& type) {
    const Role role = meaning_of(type.name).role;
    return Note{describes_threads(role) ? role : Role::none,
                !type.stream->event_context.children.empty() || !type.context.children.empty(),
                is_state_stream(*type.stream)};
  });
  const auto found = running_.find(record.cpu);
  std::optional<int64_t> tid =
      found == running_.end() ? std::nullopt : std::optional(found->second);
  if (note.role != Role::none) learn(note.role, record, reader.contents().fields);
  if (note.role == Role::context_switch) return reader.contents().fields.integer("prev_tid");
  if (note.is_from_daemon) return std::nullopt;
  return note.has_contexts ? from_contexts(reader.contents().contexts, tid) : tid;
}

}  // namespace tracer::analysis
