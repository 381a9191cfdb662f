#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <vector>

#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "cli/process/process.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/protocol/ring_folder.h"

namespace tracer::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> find_ring_folders(const fs::path& top) {
  std::error_code error;
  const auto holds_rings = [](const fs::path& folder) {
    std::error_code unreadable;
    return fs::file_size(folder / ring_folder::description_file, unreadable) != 0 && !unreadable;
  };
  if (holds_rings(top)) return {top};
  std::vector<fs::path> folders;
  for (fs::directory_iterator entry(top, error), end; !error && entry != end;
       entry.increment(error)) {
    if (holds_rings(entry->path())) folders.push_back(entry->path());
  }
  if (error) throw SystemError("cannot read " + in_quotes(top.native()), error.value());
  if (folders.empty())
    fail(
        "{} holds no rings that you may read; name the --shm-path of a session that was never "
        "destroyed",
        in_quotes(top.native()));
  std::ranges::sort(folders);
  return folders;
}

// The consumer daemon's program knows how to read rings. It answers with totals, or an error.
Totals recover_one(const fs::path& rings, const fs::path& trace) {
  Pipe answer;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, answer.writer.get(), STDOUT_FILENO);
  const std::vector<std::string> words{sibling_program("tracer-consumerd"), "--recover", rings,
                                       trace};
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0].c_str(), &actions, nullptr,
                                argument_vector(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start " + in_quotes(words[0]), error);
  answer.writer.reset();
  const std::string text = read_to_end(answer.reader);
  int status = 0;
  waitpid(child, &status, 0);
  Totals totals;
  if (status != 0 || !(std::istringstream(text) >> totals.events >> totals.bytes >>
                       totals.lost_events >> totals.damaged_regions)) {
    fail("{}", text.empty()
                   ? fmt::format("tracer-consumerd ended with status {}", shell_status(status))
                   : text);
  }
  return totals;
}

int recover(const Arguments& arguments) {
  const std::string shm_path = arguments.optional_operand();
  if (shm_path.empty()) arguments.fail_missing("the folder that was given to --shm-path");
  const std::vector<fs::path> folders = find_ring_folders(shm_path);
  const fs::path output = arguments.has("output") ? arguments.value("output")
                                                  : "recovered-" + format_date("%Y%m%d-%H%M%S");
  Totals totals;
  int status = 0;
  for (const fs::path& folder : folders) {
    const fs::path trace = (folders.size() == 1 ? output : output / folder.filename()) / "ust";
    std::error_code error;
    if (!fs::create_directories(trace, error)) {
      if (error) throw SystemError("cannot create " + in_quotes(trace.native()), error.value());
      fail("{} already holds a trace; choose another folder with -o", in_quotes(output.native()));
    }
    try {
      totals += recover_one(folder, trace);
    } catch (const Error& failure) {
      fs::remove_all(trace, error);
      print_error(failure.what());
      status = 1;
    }
  }
  if (totals.damaged_regions != 0)
    warn(
        fmt::format("left out {} of the rings", counted(totals.damaged_regions, "damaged region")));
  if (arguments.has("json")) {
    print_recovered_json(totals);
  } else if (!is_quiet() && (status == 0 || totals.events != 0)) {
    print("Recovered {}; the writers had dropped {}.", counted(totals.events, "event"),
          totals.lost_events);
    print("Trace: {}", output.native());
  }
  return status;
}

Command recover_command() {
  return {
      .name = "recover",
      .summary = "Make a trace of the ring files that a crash left behind",
      .usages = {"DIR [-o OUTPUT]"},
      .description =
          "DIR is what 'tracer create --shm-path' was given, or one session's folder in it. The "
          "trace has every application event that the rings still hold, whether or not it had been "
          "written out. No daemon is needed, and the files are not changed.",
      .options = {{"output", 'o', "OUTPUT", "Write the trace here (default: recovered-DATE-TIME)"},
                  json_option},
      .examples = {{"After the machine's watchdog killed everything",
                    "tracer recover /var/lib/rings -o trace"}},
      .run = recover,
  };
}

const Listing recover_listing(Topic::production, 22, recover_command);

}  // namespace
}  // namespace tracer::cli
