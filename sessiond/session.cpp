#include "sessiond/session.h"

#include "lib/base/text.h"
#include "sessiond/diagnosis.h"
#include "sessiond/host.h"

namespace tracer::sessiond {

Session::Session(ConsumerProcess& consumer, TraceOrigin origin, pid_t ancestor)
    : consumer_(consumer), origin_(std::move(origin)), ancestor_(ancestor) {}

void Session::update() {
  if (active_ && !user_ && settings_.uses(Domain::user)) {
    user_ = std::make_unique<UserRecording>(consumer_, origin_, ancestor_);
  }
  if (user_) user_->update(settings_, active_);
}

void Session::change(Settings settings) {
  std::swap(settings_, settings);
  try {
    update();
  } catch (const Error&) {
    settings_ = std::move(settings);
    update();
    throw;
  }
}

void Session::start() {
  if (!has_started_) origin_.clock_offset_ns = measure_clock_offset();
  active_ = true;
  try {
    update();
  } catch (const Error&) {
    stop();
    throw;
  }
  has_started_ = true;
}

void Session::stop() {
  active_ = false;
  update();
}

void Session::extend_plan(const Application& application, Plan& plan) {
  if (user_) user_->extend_plan(application, settings_, plan);
}

void Session::describe(const Application& application) {
  if (user_) user_->describe(application, settings_);
}

void Session::forget(const Application& application) {
  if (user_) user_->forget(application);
}

std::vector<const TraceHandle*> Session::traces() const {
  std::vector<const TraceHandle*> traces;
  if (user_) traces.push_back(&user_->trace());
  return traces;
}

SessionStatus Session::status() const {
  SessionStatus status;
  status.name = name();
  status.output = origin_.output ? origin_.output->path().native() : "";
  status.active = active_;

  TraceReport report;
  for (const TraceHandle* trace : traces()) {
    TraceReport part = trace->report();
    report.totals.merge(part.totals);
    if (!part.write_error.empty()) report.write_error = part.write_error;
  }
  for (const Channel& channel : settings_.channels) {
    ChannelStatus& shown = status.channels.emplace_back(ChannelStatus{
        channel.spec, channel.enabled, channel.contexts, {}, report.totals[channel.stream_class]});
    for (const Rule& rule : channel.rules)
      shown.rules.push_back({rule.spec, rule.enabled, rule.matched});
    status.totals += shown.totals;
  }
  for (const auto& [key, tracker] : settings_.trackers) {
    if (tracker.restricts()) status.trackers.push_back(tracker.spec(key.first, key.second));
  }
  if (has_started_) {
    status.warnings = diagnose(
        {status, user_ ? &user_->sightings() : nullptr, report.write_error, ancestor_ != 0});
  }
  return status;
}

}  // namespace tracer::sessiond
