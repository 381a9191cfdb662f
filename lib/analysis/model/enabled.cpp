#include "lib/analysis/model/enabled.h"

#include <utility>

#include "lib/ctf/read/reader.h"

namespace tracer::analysis {

Enabled::Enabled(const std::string& folder) {
  bool has_our_kernel_trace = false;
  for (const auto& part : ctf::find_traces(folder, {}).folders) {
    hosts.insert(part->environment().text("hostname"));
    const auto trace = part->load();
    const bool is_kernel = is_of_kernel(part->environment());
    has_our_kernel_trace |= is_kernel && trace->is_ours();
    for (const auto& [stream_id, stream] : trace->streams()) {
      const ctf::Node& contexts = stream.event_context;
      kernel_names_threads |=
          is_kernel && (contexts.child("tid") != nullptr || contexts.child("vtid") != nullptr);
      for (const auto& [id, type] : stream.events) {
        const Meaning meaning = meaning_of(*type);
        roles.set(static_cast<size_t>(meaning.role));
        events.insert(type->name);
        if (meaning.role == Role::span_begin) spans.emplace(meaning.subject);
        has_timed_calls |= meaning.role == Role::call_exit && has_field(*type, "duration");
      }
    }
  }
  hosts.erase("");
  if (has_our_kernel_trace) read_scope(folder);
}

// Our state dump lists the threads that are followed, and every system has threads of the kernel's.
// It is read first, since in a snapshot it comes last.
void Enabled::read_scope(const std::string& folder) {
  ctf::ReadOptions options{.is_ordered = false};
  options.wants_file = [](const std::string& path) {
    return path.ends_with("/metadata") || path.ends_with("/state");
  };
  ctf::Reader reader(folder, options);
  bool has_kernel_thread = false;
  while (const ctf::Record* record = reader.next()) {
    const std::string_view name = record->type != nullptr ? record->type->name.c_str() : "";
    if (name == "lttng_statedump_end") is_partial |= !std::exchange(has_kernel_thread, false);
    if (name != "lttng_statedump_process_state") continue;
    const ctf::Siblings fields = reader.contents().fields;
    followed.insert(static_cast<int32_t>(fields.integer("tid").value_or(0)));
    has_kernel_thread |= fields.integer("type") == 1;
  }
}

}  // namespace tracer::analysis
