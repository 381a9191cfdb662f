#include "cli/options/paths.h"

#include <filesystem>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {

std::string absolute_path(const std::string& path) {
  if (path.empty()) return path;
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  if (error) throw SystemError("cannot find the folder " + in_quotes(path), error.value());
  // ".." stays: after a symbolic link only the file system knows where it leads.
  std::filesystem::path normal;
  for (const std::filesystem::path& part : whole) {
    if (!part.empty() && part != ".") normal /= part;
  }
  return normal;
}

std::string folder_of_url(const std::string& url, std::string_view what) {
  constexpr std::string_view scheme = "file://";
  const std::string folder = url.starts_with(scheme) ? url.substr(scheme.size()) : url;
  if (!folder.starts_with('/')) {
    fail_usage("{}: {} is not supported; write file:// and an absolute path", what, in_quotes(url));
  }
  return absolute_path(folder);
}

}  // namespace tracer::cli
