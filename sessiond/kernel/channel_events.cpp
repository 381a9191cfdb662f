#include "sessiond/kernel/channel_events.h"

#include <algorithm>

#include "lib/base/text.h"
#include "sessiond/kernel/probes.h"
#include "sessiond/kernel/selection.h"

namespace tracer::sessiond::kernel {
namespace {

std::vector<RuleSpec> enabled_rules(const Channel& channel) {
  std::vector<RuleSpec> specs;
  for (const Rule& rule : channel.rules) {
    if (rule.enabled) specs.push_back(rule.spec);
  }
  return specs;
}

// Whether any rule wants the event. Those that do are marked.
template <typename Selects>
bool claim(Channel& channel, Selects selects) {
  bool wanted = false;
  for (Rule& rule : channel.rules) {
    if (rule.enabled && selects(rule.spec)) rule.matched = wanted = true;
  }
  return wanted;
}

std::pair<Schema, Schema> syscall_schemas(const Syscall& call, bool compat, bool is_named) {
  const char* prefix = compat ? "compat_" : "";
  Schema entry{fmt::format("{}syscall_entry_{}", prefix, call.name), call.arguments};
  Schema exit{fmt::format("{}syscall_exit_{}", prefix, call.name), {{"ret", TRACER_TYPE_I64}}};
  if (!is_named) {
    entry.fields = {{"id", TRACER_TYPE_I64}};
    for (int number = 1; number <= 6; ++number) {
      entry.fields.push_back({fmt::format("arg{}", number), TRACER_TYPE_HEX});
    }
    exit.fields.insert(exit.fields.begin(), entry.fields.front());
  }
  return {entry, exit};
}

}  // namespace

ChannelEvents::ChannelEvents(Backend& backend, const Btf& btf, TraceHandle& trace,
                             const Channel& channel)
    : trace_(trace), stream_class_(channel.stream_class) {
  std::vector<FieldAndSource> contexts;
  std::vector<Field> fields;
  for (const std::string& name : channel.contexts) {
    fields.push_back(contexts.emplace_back(describe_context(btf, name)).field);
  }
  backend_ = backend.open_channel(channel.spec, std::move(contexts));
  trace_.declare_channel(channel, std::move(fields));
  trace_.add_rings(channel, channel.spec.name, geometry_of(channel.spec), backend_->descriptors());
}

bool ChannelEvents::is_in_line(const Channel& channel) const {
  return applied_ == enabled_rules(channel);
}

const Schema* ChannelEvents::intern(const std::string& key, const Schema& schema) {
  return &schemas_.try_emplace(key, schema).first->second;
}

// An event is declared only once the kernel has taken it, so the metadata holds no failed attempt.
std::unique_ptr<Attachment> ChannelEvents::attach(const std::string& key, const Event& event) {
  // A module that is loaded again, or a program that is rebuilt, may have other fields.
  std::string whole_key = key + " " + event.schema.name;
  for (const FieldInfo& field : event.schema.info().fields)
    whole_key += " " + field.name + " " + field.type;
  const Schema* schema = intern(whole_key, event.schema);
  auto attachment = backend_->attach(event, trace_.id_of(stream_class_, schema));
  trace_.declare_events(stream_class_, {&schema, 1});
  attachment->enable();
  return attachment;
}

ChannelEvents::Attachments ChannelEvents::attach_tracepoint(const Catalog& catalog,
                                                            const TracepointName& name) {
  Attachments attachments;
  try {
    const std::vector<Event> ways = catalog.describe_tracepoint(name);
    for (const Event& way : ways) {
      try {
        attachments.push_back(attach("tracepoint", way));
        break;
      } catch (const Error&) {
        if (&way == &ways.back()) throw;
      }
    }
  } catch (const Error& error) {
    problems_[name.name] = error.what();
  }
  return attachments;
}

void ChannelEvents::record_thread_ids(const Btf& btf) {
  thread_ids_ = attach("state", describe_thread_ids(btf));
}

void ChannelEvents::apply(const Catalog& catalog, Channel& channel, const Credentials& user) {
  applied_ = {{}};  // matches no channel, should this throw
  std::set<std::string> wanted;
  for (size_t index = 0; index < channel.rules.size(); ++index) {
    Rule& rule = channel.rules[index];
    if (!rule.enabled || !places_probe(rule.spec)) continue;
    const std::string& key = *wanted.insert(fmt::format("rule {}", index)).first;
    if (attached_.contains(key)) continue;
    Attachments attachments;
    try {
      for (const Event& event : describe_probe(catalog.btf(), rule.spec, user)) {
        attachments.push_back(attach(key, event));
      }
    } catch (const Error& error) {
      fail("cannot record {}: {}", in_quotes(rule.spec.pattern), error.what());
    }
    attached_[key] = std::move(attachments);
    rule.matched = true;
  }
  for (const TracepointName& name : catalog.tracepoint_names()) {
    if (!claim(channel, [&](const RuleSpec& rule) { return selects(rule, name); })) continue;
    wanted.insert(name.name);
    if (!attached_.contains(name.name)) attached_[name.name] = attach_tracepoint(catalog, name);
  }
  std::erase_if(attached_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  apply_syscalls(catalog, channel);
  applied_ = enabled_rules(channel);
}

void ChannelEvents::apply_syscalls(const Catalog& catalog, Channel& channel) {
  SyscallSelection selection;
  std::vector<const Schema*> schemas;
  const auto declare = [&](const Syscall& call, bool compat, bool is_named) {
    const auto [entry, exit] = syscall_schemas(call, compat, is_named);
    schemas.insert(schemas.end(), {intern(entry.name, entry), intern(exit.name, exit)});
  };
  if (std::ranges::count(enabled_rules(channel), RuleKind::syscall, &RuleSpec::kind) != 0) {
    const bool wants_unnamed = claim(channel, selects_unnamed_syscalls);
    for (const bool compat : {false, true}) {
      for (const Syscall& call : catalog.syscalls(compat)) {
        const bool wanted =
            claim(channel, [&](const RuleSpec& rule) { return selects(rule, call); });
        selection.calls.push_back({call, compat, wanted, {}});
        if (wanted) declare(call, compat, true);
      }
    }
    for (const bool compat : {false, true}) {
      if (wants_unnamed) declare({0, "unknown", "", {}}, compat, false);
    }
    schemas.push_back(intern(
        "syscall_path", {"syscall_path", {{"argument", TRACER_TYPE_U8}, Field::string("path")}}));
    trace_.declare_events(stream_class_, schemas);

    auto next = schemas.begin();
    const auto next_id = [&] { return trace_.id_of(stream_class_, *next++); };
    for (auto& call : selection.calls) {
      if (call.wanted) call.ids = {next_id(), next_id()};
    }
    for (auto& ids : selection.unknown) {
      if (wants_unnamed) ids = SyscallIds{next_id(), next_id()};
    }
    selection.path_id = next_id();
  }
  backend_->select_syscalls(catalog.btf(), selection);
}

// The kernel counts the runs that it skips also while nothing is being recorded.
void ChannelEvents::set_active(bool active) {
  if (active == active_) return;
  if (active) backend_->settle_skipped(true);
  trace_.set_active(stream_class_, active);
  if (!active) skipped_ += backend_->settle_skipped(false);
  active_ = active;
}

}  // namespace tracer::sessiond::kernel
