#pragma once

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

constexpr Option allow_set_option{
    "allow-set", 0, "USERS",
    "Let the applications of these users, or of 'all', set the variables (default: yours)",
    Option::Use::value_optional};

std::vector<uint32_t> read_variable_writers(const Arguments& arguments);

// An integer or a time, as a filter would write it.
VariableStatus read_variable(const std::string& name, const std::string& value);

}  // namespace tracer::cli
