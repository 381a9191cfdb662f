#include "cli/help/completion.h"

#include <algorithm>
#include <set>

#include "cli/client/client.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

using Words = std::vector<std::string>;

Words choices_of(const Command& command) {
  Words names;
  for (const Choice& choice : command.choices) names.emplace_back(choice.name);
  // A usage may begin with a word that is written as it stands.
  for (const std::string_view usage : command.usages) {
    if (!usage.empty() && islower(usage.front()) != 0)
      names.emplace_back(usage.substr(0, usage.find(' ')));
  }
  return names;
}

Words session_names() {
  Words names;
  if (auto client = Client::if_running()) {
    for (const SessionStatus& session : client->call(command::ListSessions{}).sessions)
      names.push_back(session.name);
  }
  return names;
}

// `source` is the option that selects them.
Words event_names(std::string_view source) {
  Words names;
  auto client = Client::if_running();
  if (!client) return names;
  const auto add = [&](const std::vector<EventInfo>& events) {
    for (const EventInfo& event : events) names.push_back(event.name);
  };
  if (source != "userspace") {
    add(client->call(command::ListKernelEvents{source == "syscall"}).events);
    return names;
  }
  for (const ApplicationInfo& application : client->call(command::ListApplications{}).applications)
    add(application.events);
  return names;
}

const Option* find_option(const Command& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& option) {
    return word == "--" + std::string(option.name) || word == std::string{'-', option.letter};
  });
  return found == command.options.end() ? nullptr : &*found;
}

bool takes_next_word(const Option* option) {
  return option != nullptr && !option->value.empty() && option->use != Option::Use::value_optional;
}

Words values_of(const Option& option) {
  if (option.value == "SESSION") return session_names();
  if (option.name == "userspace" || option.name == "kernel" || option.name == "syscall")
    return event_names(option.name);
  if (option.name == "context" || (option.name == "type" && option.use == Option::Use::repeatable))
    return context_names(Domain::user) + context_names(Domain::kernel);
  if (option.name == "profile") return choices_of(find_command("analyze")) + Words{"all"};
  return option.value.find('|') != std::string_view::npos ? split(option.value, '|') : Words();
}

Words operands_of(const Command& command, const Words& earlier, const std::string& current) {
  std::set<std::string_view> given;
  size_t operands = 0;
  for (auto word = earlier.begin(); word != earlier.end(); ++word) {
    const Option* option = find_option(command, *word);
    if (option != nullptr) given.insert(option->name);
    operands += word->starts_with('-') ? 0 : 1;
    if (takes_next_word(option) && std::next(word) != earlier.end()) ++word;
  }
  if (command.name == "help") return command_names();
  if (Words choices = choices_of(command); !choices.empty() && operands == 0) return choices;
  const std::string_view usage = command.usages.front();
  if (usage.find("(EVENT[") != std::string_view::npos)
    return event_names(given.contains("syscall")  ? "syscall"
                       : given.contains("kernel") ? "kernel"
                                                  : "userspace");
  // Folders are more likely there, until the word says otherwise.
  if (usage.find("[DIR | SESSION]") != std::string_view::npos)
    return current.empty() ? Words() : session_names();
  const bool names_session = std::ranges::any_of(command.usages, [](std::string_view one) {
    return one.starts_with("SESSION") || one.starts_with("[SESSION");
  });
  return names_session ? session_names() : Words();
}

// `kept` becomes the length of the word's start that the candidates follow.
Words candidates(const Words& earlier, const std::string& current, size_t& kept) {
  const auto named =
      std::ranges::find_if(earlier, [](auto& word) { return !word.starts_with('-'); });
  const Command& command = named == earlier.end() ? program_description() : find_command(*named);
  if (std::ranges::count(earlier, "--") != 0) return {};
  kept = current.rfind(',') + 1;
  if (const size_t equals = current.find('=');
      current.starts_with("--") && equals != std::string::npos) {
    kept = std::max(kept, equals + 1);
    const Option* option = find_option(command, std::string_view(current).substr(0, equals));
    return option != nullptr ? values_of(*option) : Words();
  }
  if (const Option* option = earlier.empty() ? nullptr : find_option(command, earlier.back());
      takes_next_word(option))
    return values_of(*option);
  if (current.starts_with('-')) {
    Words names;
    for (const Option& option : command.options) names.push_back("--" + std::string(option.name));
    return names;
  }
  return named == earlier.end() ? command_names()
                                : operands_of(command, {named + 1, earlier.end()}, current);
}

}  // namespace

Words complete(Words words) {
  const std::string current = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  std::set<std::string> matches;
  try {
    size_t kept = 0;
    for (const std::string& candidate : candidates(words, current, kept)) {
      std::string whole = current.substr(0, kept) + candidate;
      if (whole.starts_with(current)) matches.insert(std::move(whole));
    }
  } catch (const Error&) {
    return {};  // running the command will say what is wrong
  }
  return {matches.begin(), matches.end()};
}

}  // namespace tracer::cli
