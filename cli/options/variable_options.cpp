#include "cli/options/variable_options.h"

#include <unistd.h>

#include "cli/options/user_names.h"
#include "lib/base/text.h"
#include "lib/filter/filter.h"
#include "lib/filter/syntax.h"

namespace tracer::cli {

std::vector<uint32_t> read_variable_writers(const Arguments& arguments) {
  std::vector<uint32_t> writers;
  for (const std::string& user : arguments.list("allow-set")) {
    writers.push_back(user == "all" ? every_user : parse_user(user, "--allow-set"));
  }
  if (writers.empty() && arguments.has("allow-set")) writers.push_back(geteuid());
  return writers;
}

VariableStatus read_variable(const std::string& name, const std::string& value) {
  std::optional<filter::Syntax> constant;
  try {
    constant = filter::parse(value);
  } catch (const filter::FilterError&) {
    constant.reset();
  }
  if (!constant || constant->kind != filter::Syntax::Kind::integer) {
    fail_usage("{} cannot be the value of {}; write a 64-bit integer or a time such as 5ms",
               in_quotes(value), in_quotes(name));
  }
  return {name, constant->integer};
}

}  // namespace tracer::cli
