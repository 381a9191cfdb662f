#pragma once

#include <string>
#include <vector>

namespace tracer::cli {

struct LoadOptions {
  enum class IfPresent { fail, replace, skip };

  IfPresent if_present = IfPresent::fail;
  bool starts = false;  // whether or not the file says so
  std::string name = {};
  std::string output = {};
};

// The file, or the saved sessions in the folder.
std::vector<std::string> session_files(const std::string& path);

// Loads each whole or not at all. One that fails is reported, and does not keep the others from
// loading. Returns whether all did.
bool load_sessions(const std::vector<std::string>& files, const LoadOptions& options);

}  // namespace tracer::cli
