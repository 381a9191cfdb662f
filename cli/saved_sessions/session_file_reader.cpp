#include <sys/stat.h>

#include <optional>
#include <utility>
#include <vector>

#include "cli/saved_sessions/session_file.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {
namespace {

constexpr uint64_t max_file_size = 16 * mebibyte;

std::string read_text(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 &&
      (!S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) > max_file_size)) {
    fail("{} is not a file of at most {}", in_quotes(path), format_size(max_file_size));
  }
  const std::optional<std::string> bytes = read_file(path);
  if (!bytes) fail_errno("cannot read {}", in_quotes(path));
  if (bytes->find('\0') != std::string::npos)
    fail("{}:1: this is UTF-16, or no text at all; save it as UTF-8", printable(path));
  if (bytes->starts_with("<?xml"))
    fail(
        "{}:1: LTTng's XML is not supported; make the session with its commands, and 'tracer save' "
        "it",
        printable(path));

  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string text;
  for (size_t at = bytes->starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
       at < bytes->size(); ++at) {
    const bool is_return = (*bytes)[at] == '\r';
    text += is_return ? '\n' : (*bytes)[at];
    if (is_return && (*bytes)[at + 1] == '\n') ++at;
  }
  return text + '\n';
}

}  // namespace

std::vector<SessionLine> read_session_file(const std::string& path) {
  const std::string text = read_text(path);
  std::vector<SessionLine> lines;
  SessionLine line;
  std::optional<std::string> word;
  char quote = 0;
  bool had_quote = false;
  size_t number = 1;
  size_t quote_line = 0;
  const auto extend = [&]() -> std::string& {
    if (!word && line.words.empty()) line.number = number;
    return word ? *word : word.emplace();
  };
  for (size_t at = 0; at < text.size(); number += text[at++] == '\n' ? 1 : 0) {
    const char letter = text[at];
    const char next = text[at + 1];
    if (letter == '\\' && (quote == 0 || (quote == '"' && std::string_view("\"\\$`\n").find(next) !=
                                                              std::string_view::npos))) {
      if (text[++at] != '\n') extend() += next;
    } else if (quote != 0) {
      if (letter == quote) quote = 0;
      if (quote != 0) extend() += letter;
    } else if (letter == '\'' || letter == '"') {
      extend();
      quote = letter;
      had_quote = true;
      quote_line = number;
    } else if (letter == '#' && !word) {
      at = text.find('\n', at) - 1;
    } else if (letter != ' ' && letter != '\t' && letter != '\n') {
      extend() += letter;
    } else {
      if (word && !std::exchange(had_quote, false)) line.unquoted.push_back(*word);
      if (word) line.words.push_back(*std::exchange(word, std::nullopt));
      if (letter == '\n' && !line.words.empty()) lines.push_back(std::exchange(line, {}));
    }
  }
  if (quote != 0) fail("{}:{}: this quote is never closed", printable(path), quote_line);
  if (word || !line.words.empty())
    fail("{}:{}: the file ends in a backslash", printable(path), line.number);
  return lines;
}

}  // namespace tracer::cli
