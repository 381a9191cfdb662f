#include <spawn.h>
#include <sys/wait.h>
#include <csignal>
#include <filesystem>

#include "cli/arguments.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/process.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

constexpr const char* reader = "babeltrace2";

[[noreturn]] void fail_to_run_reader(int error) {
  if (error == ENOENT) fail("view needs {}, which is not in PATH; install it", reader);
  throw SystemError(fmt::format("cannot run {}", reader), error);
}

std::string folder_of(const SessionStatus& session) {
  if (session.output.empty()) fail("session {} has no output", in_quotes(session.name));
  if (session.active)
    fail("session {} is still recording; run 'tracer stop' first", in_quotes(session.name));
  return session.output;
}

// A folder wins over a session of the same name.
std::string choose_folder(const Arguments& arguments) {
  if (arguments.has("trace-path")) {
    arguments.allow_operands(0);
    return arguments.value("trace-path");
  }
  std::string name = arguments.optional_operand();
  if (name.empty()) return folder_of(send(command::Status{}));
  if (access(name.c_str(), F_OK) == 0) return name;
  if (auto client = Client::if_running()) {
    for (const SessionStatus& session : client->call(command::ListSessions{}).sessions) {
      if (session.name == name) return folder_of(session);
    }
  }
  return name;
}

void require_trace(const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().filename() == "metadata") return;
  }
  if (error) throw SystemError("cannot read the trace in " + in_quotes(folder), error.value());
  fail("there is no trace in {}", in_quotes(folder));
}

std::string output_of(const std::vector<std::string>& words) {
  static_cast<void>(signal(SIGCHLD, SIG_DFL));  // or the status might be discarded
  Pipe output;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.writer.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, reader, &actions, nullptr, argument_vector(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_run_reader(error);
  output.writer.reset();
  std::string text = read_to_end(output.reader);
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0)
    fail("{} could not read the trace", reader);
  return text;
}

void print_count(const std::string& folder) {
  const std::string report =
      output_of({reader, folder, "--component=sink.utils.counter", "--params=step=+0"});
  for (const std::string& line : split(report, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() > 1 && words[1] == "Event") {
      print("{}", words[0]);
      return;
    }
  }
  fail("{} did not count the events", reader);
}

int view(const Arguments& arguments) {
  const std::string chosen = choose_folder(arguments);
  require_trace(chosen);
  // The reader would take some relative names for its own options or commands.
  const std::string folder = std::filesystem::absolute(chosen);
  if (arguments.has("count")) {
    print_count(folder);
    return 0;
  }
  static_cast<void>(signal(SIGPIPE, SIG_DFL));  // so that it ends quietly under `head`
  const std::vector<std::string> words{reader, folder};
  execvp(reader, argument_vector(words).data());
  fail_to_run_reader(errno);
}

Command view_command() {
  constexpr std::string_view use_reader = "run babeltrace2 on the trace's folder";
  return {
      .name = "view",
      .summary = "Print a trace's events",
      .usages = {"[DIR | SESSION] [--count]"},
      .description =
          "Prints the trace in a folder, or that of a stopped session, by default the current one. "
          "It needs babeltrace2.",
      .options = {{"count", 0, "", "Print only the number of events"},
                  {"trace-path", 't', "DIR", "The same as giving DIR"}},
      .refused = {{"viewer", 'e', "run that program on the trace's folder"},
                  {"format", 0, use_reader},
                  {"filter", 0, use_reader},
                  {"begin", 0, use_reader},
                  {"end", 0, use_reader}},
      .examples = {{"Print the trace in ./trace", "tracer view trace"}},
      .run = view,
  };
}

const Listing view_listing(Topic::reading, 1, view_command);

}  // namespace
}  // namespace tracer::cli
