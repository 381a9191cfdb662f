#include <filesystem>
#include <vector>

#include "cli/options/paths.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "cli/saved_sessions/session_file.h"
#include "cli/saved_sessions/session_loader.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/protocol/saved_sessions.h"

namespace tracer::cli {
namespace {

std::vector<std::string> choose_files(const Arguments& arguments) {
  const std::string name = arguments.operand_unless_all();
  const bool has_path = arguments.has("input-path");
  if (!has_path && (name.find('/') != std::string::npos || name.ends_with(session_file_suffix)))
    return session_files(name);
  const std::string path =
      has_path ? arguments.value("input-path") : saved_sessions_folder(Instance::own());
  std::error_code error;
  if (!has_path && !std::filesystem::exists(path, error))
    fail("no session is saved in {}; name a file with -i", in_quotes(path));
  if (name.empty() || !std::filesystem::is_directory(path, error)) return session_files(path);
  return {fmt::format("{}/{}{}", path, name, session_file_suffix)};
}

int load(const Arguments& arguments) {
  const std::vector<std::string> files = choose_files(arguments);
  if (files.empty()) fail("the folder has no file whose name ends in {}", session_file_suffix);
  LoadOptions options{.name = arguments.value("override-name")};
  if (arguments.has("force")) options.if_present = LoadOptions::IfPresent::replace;
  if (arguments.has("override-url"))
    options.output = folder_of_url(arguments.value("override-url"), "--override-url");
  if (files.size() > 1 && !options.name.empty())
    fail_usage("--override-name takes one session; name it");
  return load_sessions(files, options) ? 0 : 1;
}

Command load_command() {
  return {
      .name = "load",
      .summary = "Make sessions from saved files",
      .usages = {"[SESSION | FILE | --all] [-i PATH] [OPTIONS]"},
      .description =
          "A file has one command a line, quoted as in a shell: 'create' first, then any that set "
          "the session up, 'add-trigger' and 'start'. A # begins a comment, and paths are relative "
          "to the file. If a line fails, the session is not made. If its output folder holds a "
          "trace, the session writes to DIR-2, DIR-3 and so on.",
      .options = {{"all", 'a', "", "Every saved session (the default)"},
                  {"input-path", 'i', "PATH",
                   "A file, or a folder of them (default: as for 'tracer save')"},
                  {"force", 'f', "", "Destroy a session that has the same name"},
                  {"override-name", 0, "NAME", "Give the session this name"},
                  {"override-url", 0, "file://DIR", "Give the session this output"}},
      .examples = {{"Load a session that you saved", "tracer load shop"}},
      .run = load,
  };
}

const Listing load_listing(Topic::production, 21, load_command);

}  // namespace
}  // namespace tracer::cli
