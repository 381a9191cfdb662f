#include "sessiond/triggers/trigger_commands.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <climits>

#include "lib/base/text.h"
#include "sessiond/common/file_names.h"

namespace tracer::sessiond::triggers {
namespace {

constexpr size_t most_triggers = 128;

// As that user would have them on logging in. One without an account is in no group that counts.
Credentials credentials_of(uint32_t uid) {
  constexpr uint32_t no_group = 65534;
  passwd account{};
  passwd* found = nullptr;
  std::vector<char> strings(64 * kibibyte);
  getpwuid_r(uid, &account, strings.data(), strings.size(), &found);
  if (found == nullptr) return {uid, no_group, {}};
  int count = NGROUPS_MAX;
  std::vector<uint32_t> groups(count);
  if (getgrouplist(account.pw_name, account.pw_gid, groups.data(), &count) < 0) count = 0;
  return {uid, account.pw_gid, {groups.begin(), groups.begin() + count}};
}

void check_names(const TriggerSpec& spec) {
  const auto check_given = [](std::string_view what, const std::string& name) {
    if (!name.empty()) check_name(what, name);
  };
  check_given("trigger", spec.name);
  check_given("session", spec.condition.session);
  check_given("channel", spec.condition.channel);
  for (const ActionSpec& action : spec.actions) {
    check_given("session", action.session);
    check_given("snapshot", action.snapshot_name);
  }
}

}  // namespace

TriggerCommands::TriggerCommands(State& state, Engine& engine, Credentials user)
    : state_(state), engine_(engine), user_(std::move(user)) {}

Credentials TriggerCommands::owner_for(uint32_t uid) const {
  if (uid == command::own_uid || uid == user_.uid) return user_;
  if (user_.uid != 0) fail("only root may name another user with --owner-uid");
  return credentials_of(uid);
}

std::vector<std::string> TriggerCommands::names_of(uint32_t owner) const {
  return engine_.names([&](uint32_t uid) { return uid == owner; });
}

void TriggerCommands::choose_name(TriggerSpec& spec, uint32_t owner) const {
  const std::vector<std::string> taken = names_of(owner);
  if (std::ranges::count(taken, spec.name) != 0) {
    fail("trigger {} already exists; choose another name, or remove it", in_quotes(spec.name));
  }
  for (int number = 0; spec.name.empty(); ++number) {
    const std::string name = fmt::format("trigger{}", number);
    if (std::ranges::count(taken, name) == 0) spec.name = name;
  }
}

std::shared_ptr<Variables> TriggerCommands::bind_variables(TriggerSpec& spec,
                                                           SessionCommands& sessions) {
  ConditionSpec& condition = spec.condition;
  if (condition.rule.filter.empty() || filter::Filter(condition.rule.filter).variables().empty()) {
    if (!condition.session.empty()) fail_usage("--session goes with a --filter that reads $var");
    return nullptr;
  }
  for (const ActionSpec& action : spec.actions) {
    if (condition.session.empty()) condition.session = action.session;
  }
  try {
    condition.session = sessions.status(condition.session).name;
  } catch (const Error& error) {
    fail("the filter reads a session's variables, but {}", error.what());
  }
  const State::Lock lock(state_.mutex);
  return std::ranges::find(state_.sessions, condition.session, &Session::name)->variables();
}

command::TriggerDone TriggerCommands::add(const command::AddTrigger& request) {
  TriggerSpec spec = request.trigger;
  spec.check();
  check_names(spec);
  const Credentials owner = owner_for(request.owner_uid);
  if (engine_.names([](uint32_t /*owner*/) { return true; }).size() == most_triggers) {
    fail("a daemon has at most {} triggers", most_triggers);
  }
  choose_name(spec, owner.uid);

  command::TriggerDone done{spec.name, {}};
  SessionCommands sessions(state_, owner, 0);
  const auto note = [&](const std::string& obstacle) {
    if (!obstacle.empty() && std::ranges::count(done.notes, "so far " + obstacle) == 0) {
      done.notes.push_back("so far " + obstacle);
    }
  };
  note(obstacle_to(spec.condition, sessions));
  for (const ActionSpec& action : spec.actions) note(obstacle_to(action, sessions));

  std::unique_ptr<EventWatch> events;
  if (spec.condition.kind == ConditionKind::event) {
    std::shared_ptr<Variables> variables = bind_variables(spec, sessions);
    events = std::make_unique<EventWatch>(state_, owner, spec.condition, std::move(variables),
                                          done.notes);
  }
  engine_.add(spec, owner, std::move(events));
  return done;
}

command::TriggerDone TriggerCommands::remove(const command::RemoveTrigger& request) {
  const uint32_t owner = owner_for(request.owner_uid).uid;
  const std::vector<std::string> known = names_of(owner);
  if (std::ranges::count(known, request.name) == 0) {
    fail("user {} has no trigger {}{}", owner, in_quotes(request.name),
         suggest(request.name, known, "see 'tracer list-triggers'"));
  }
  engine_.remove(owner, request.name);
  return {request.name, {}};
}

command::TriggerDone TriggerCommands::listen(const command::Listen& request) {
  if (request.names.size() > most_triggers)
    fail_usage("listen takes at most {} names", most_triggers);
  for (const std::string& name : request.names) check_name("trigger", name);
  listener_ = engine_.listeners().subscribe(user_.uid, request.names);
  const std::vector<std::string> known =
      engine_.names([&](uint32_t owner) { return user_.uid == 0 || owner == user_.uid; });
  command::TriggerDone done;
  for (const std::string& name : request.names) {
    if (std::ranges::count(known, name) != 0) continue;
    done.notes.push_back(
        fmt::format("so far there is no trigger {}{}", in_quotes(name), suggest(name, known)));
  }
  return done;
}

}  // namespace tracer::sessiond::triggers
