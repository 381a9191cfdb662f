#pragma once

#include <string>

namespace tracer::filter {

// Of a filter's problems with several events, keeps the first, or else the first that suggests a
// name.
inline void keep_best_error(std::string& kept, const std::string& problem) {
  const auto suggests = [](const std::string& text) {
    return text.find("did you mean") != std::string::npos;
  };
  if (kept.empty() || (!suggests(kept) && suggests(problem))) kept = problem;
}

}  // namespace tracer::filter
