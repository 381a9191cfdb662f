#pragma once

// What the tests of view and export share. Their trace is in "trace".

#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {

inline std::vector<nlohmann::json> parse_lines(const std::string& text) {
  std::vector<nlohmann::json> lines;
  for (const std::string& line : split(text, '\n')) lines.push_back(nlohmann::json::parse(line));
  return lines;
}

inline std::vector<int64_t> numbers_of(const std::vector<nlohmann::json>& lines) {
  std::vector<int64_t> numbers;
  numbers.reserve(lines.size());
  for (const nlohmann::json& line : lines) numbers.push_back(line["fields"]["number"]);
  return numbers;
}

class ReadingTest : public CaptureTest {
 protected:
  // `line` is a test program and its arguments.
  void record(const std::string& options, const std::string& line) {
    Arguments words = split("record -o trace " + options + " --", ' ');
    const size_t first = words.size();
    for (const std::string& word : split(line, ' ')) words.push_back(word);
    words[first] = program(words[first]);
    tracer_ok(words);
  }

  std::vector<nlohmann::json> lines(const std::string& options) {
    return parse_lines(ok("view trace --format jsonl " + options).out);
  }
  uint64_t count(const std::string& options) {
    return std::stoull(ok("view trace --count " + options).out);
  }

  std::string on_terminal(const std::string& shell_line) {
    Command script =
        command({"script", "--quiet", "--return", "--command", shell_line, "/dev/null"});
    script.environment.insert(
        {{"TERM", "xterm"}, {"NO_COLOR", std::nullopt}, {"SHELL", "/bin/sh"}});
    return run_ok(script).out;
  }
};

}  // namespace tracer::test
