#include "sessiond/session/session.h"

#include "lib/base/text.h"
#include "lib/base/time.h"
#include "sessiond/common/host.h"
#include "sessiond/session/diagnosis.h"
#include "sessiond/session/unlocked.h"

namespace tracer::sessiond {

Session::Session(ConsumerProcess& consumer, TraceOrigin origin, pid_t ancestor, pid_t command)
    : consumer_(consumer), origin_(std::move(origin)), ancestor_(ancestor), command_(command) {
  settings_.snapshot_mode = origin_.holds_rings;
  if (origin_.holds_rings && origin_.output)
    settings_.snapshot_output.path = origin_.output->path();
}

// Meanwhile the main thread touches only the application side, and its channels' rules.
void Session::update(Lock& lock, bool active, Notes& notes) {
  if (kernel_ || settings_.uses(Domain::kernel)) {
    const Unlocked unlocked(lock);
    if (!kernel_) kernel_ = std::make_unique<kernel::Recording>(consumer_, origin_, command_);
    kernel_->update(settings_, active, notes);
  }
  if (active && !user_ && settings_.uses(Domain::user)) {
    user_ = std::make_unique<UserRecording>(consumer_, origin_, ancestor_);
  }
  active_ = active;
  if (user_) user_->update(settings_, active_);
}

void Session::add_variables_of_filters(Notes& notes) {
  for (const Channel& channel : settings_.channels) {
    for (const Rule& rule : channel.rules) {
      for (const std::string& name : rule.filter ? rule.filter->variables() : Notes()) {
        if (!origin_.variables->add(name)) continue;
        notes.push_back(fmt::format(
            "made the variable {} with the value 0; 'tracer set' changes it", in_quotes(name)));
      }
    }
  }
}

void Session::change(Lock& lock, Settings settings, Notes& notes) {
  std::swap(settings_, settings);
  const size_t variables_before = origin_.variables->names().size();
  try {
    add_variables_of_filters(notes);
    update(lock, active_, notes);
  } catch (const Error&) {
    // A channel that got as far as the metadata stays, without its rules.
    for (Channel& channel : std::span(settings_.channels).subspan(settings.channels.size())) {
      channel.rules.clear();
      if (channel.has_started) settings.channels.push_back(channel);
    }
    settings_ = std::move(settings);
    origin_.variables->keep_first(variables_before);
    update(lock, active_, notes);
    throw;
  }
}

void Session::start(Lock& lock, Notes& notes) {
  if (traces().empty()) origin_.clock_offset_ns = measure_clock_offset();
  try {
    update(lock, true, notes);
  } catch (const Error&) {
    stop(lock);
    throw;
  }
  has_started_ = true;
  chunks_.begin();
  timer_started_ = monotonic_ns();
}

void Session::stop(Lock& lock) {
  Notes none;
  const bool was_active = active_;
  update(lock, false, none);
  // Snapshots of the stopped session are to show the system as it is now, and not as it will be.
  if (was_active && settings_.snapshot_mode) dump_kernel_state(lock);
}

void Session::dump_kernel_state(Lock& lock) {
  if (!kernel_ || kernel_->trace() == nullptr) return;
  const Unlocked unlocked(lock);
  kernel_->dump(settings_);
}

// The new chunk of a stopped session gets its state when the session is started.
void Session::dump_state(Lock& lock, const ApplicationMap& applications, bool freezes_rings) {
  // State that travels through the rings must be in them by now. What follows does not, and takes
  // long enough for busy writers to overwrite the moment that a snapshot was asked for.
  if (freezes_rings) {
    const std::vector<const TraceHandle*> handles = traces();
    const Unlocked unlocked(lock);
    for (const TraceHandle* trace : handles) trace->freeze();
  }
  if (active_) dump_kernel_state(lock);
  if (!user_) return;
  if (active_ || settings_.snapshot_mode) {
    user_->processes().write_all(applications);
  } else {
    user_->processes().forget_departed();
    user_->processes().start_over();
  }
}

void Session::extend_plan(const Application& application, Plan& plan) {
  if (user_) user_->extend_plan(application, settings_, plan);
  const Variables& variables = *origin_.variables;
  if (is_trigger() || application.variables.empty() || !variables.may_write(application.peer.uid) ||
      (ancestor_ != 0 && !is_descendant(application.peer.pid, ancestor_))) {
    return;
  }
  for (size_t word = 0; word < variables.names().size(); ++word) {
    const auto set = application.variables.find(variables.names()[word]);
    if (set == application.variables.end()) continue;
    for (const Variables::Access& page : variables.for_writers()) {
      plan.bindings[set->second].push_back({0, word, 0, plan.share(page)});
    }
  }
}

void Session::describe(const Application& application) {
  if (!user_) return;
  user_->note_filter_engines(application, settings_);
  user_->describe(application, settings_);
}

void Session::forget(const Application& application) {
  if (user_) user_->forget(application);
}

std::vector<const TraceHandle*> Session::traces() const {
  std::vector<const TraceHandle*> traces;
  if (user_) traces.push_back(&user_->trace());
  if (kernel_ && kernel_->trace() != nullptr) traces.push_back(kernel_->trace());
  return traces;
}

SessionStatus Session::status() const {
  SessionStatus status;
  status.name = name();
  status.output = origin_.output ? origin_.output->path().native() : "";
  status.active = active_;
  if (kernel_ && settings_.uses(Domain::kernel)) status.backend = kernel_->backend_name();

  consumer::Report report;
  for (const TraceHandle* trace : traces()) {
    consumer::Report part = trace->report();
    report.totals.merge(part.totals);
    report.usage.merge(part.usage);
    report.chunk_bytes += part.chunk_bytes;
    if (!part.write_error.empty()) report.write_error = part.write_error;
  }
  for (const Channel& channel : settings_.channels) {
    ChannelStatus& shown = status.channels.emplace_back(ChannelStatus{
        channel.spec, channel.enabled, channel.contexts, {}, report.totals[channel.stream_class]});
    for (const Rule& rule : channel.rules)
      shown.rules.push_back({rule.spec, rule.enabled, rule.matched, rule.filter_engine});
    const consumer::RingUsage& usage = report.usage[channel.stream_class];
    shown.fill_percent = usage.fill_percent;
    shown.fill_bytes = usage.fill_bytes;
    shown.memory_bytes = usage.memory_bytes;
    if (kernel_) {
      const auto cleared = skipped_before_clear_.find(channel.stream_class);
      shown.totals.skipped_events = kernel_->skipped(channel.stream_class) -
                                    (cleared == skipped_before_clear_.end() ? 0 : cleared->second);
    }
    status.totals += shown.totals;
  }
  for (const auto& [key, tracker] : settings_.trackers) {
    if (tracker.restricts()) status.trackers.push_back(tracker.spec(key.first, key.second));
  }
  status.variables = origin_.variables->status();
  status.variable_writers = origin_.variables->writers();
  if (origin_.ring_folder) status.shm_path = origin_.ring_folder->shm_path();
  status.wanted_backend = settings_.backend;
  status.snapshot_mode = settings_.snapshot_mode;
  status.snapshot_output = settings_.snapshot_output;
  status.snapshots = snapshots_;
  status.rotation = settings_.rotation;
  status.chunks = chunks_status_;
  status.chunks.current_bytes = report.chunk_bytes;
  if (has_started_) {
    status.warnings =
        diagnose({status, settings_, kernel_ ? kernel_->problems() : Notes(),
                  user_ ? &user_->sightings() : nullptr, report.write_error, ancestor_ != 0});
  }
  if (!rotation_problem_.empty()) status.warnings.push_back(rotation_problem_);
  return status;
}

}  // namespace tracer::sessiond
