#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tracer {

// '*' matches any run of bytes; a backslash makes the next one literal.
bool glob_matches(std::string_view pattern, std::string_view text);

// Drops empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Escapes control characters, so that the text stays on one line and cannot drive a terminal.
std::string printable(std::string_view text);
std::string in_quotes(std::string_view text);

// Letters, digits and '_', with no digit first.
bool is_identifier(std::string_view text);

// "1 event", "2 events".
std::string counted(uint64_t count, std::string_view noun);

// The candidate that `pattern` most likely misspells, if any is close. The pattern may be a glob.
std::optional<std::string> nearest_name(std::string_view pattern,
                                        const std::vector<std::string>& candidates);

// The end of a message about an unknown name: "; did you mean 'x'?", or else "; " and the advice,
// if there is any.
std::string suggest(std::string_view name, const std::vector<std::string>& known,
                    std::string_view advice = {});

}  // namespace tracer
