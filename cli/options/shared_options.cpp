#include "cli/options/shared_options.h"

#include "cli/options/kernel_options.h"

namespace tracer::cli {

std::vector<Option> target_options() {
  return {{"userspace", 'u', "", "Act on application events"},
          {"kernel", 'k', "", "Act on kernel events"},
          session_option};
}

std::vector<RefusedOption> refused_domains() {
  constexpr std::string_view advice = "C and C++ applications are traced with --userspace";
  return {{"jul", 'j', advice}, {"log4j", 'l', advice}, {"python", 'p', advice}};
}

Domain read_domain(const Arguments& arguments) {
  arguments.forbid_together("userspace", "kernel");
  if (arguments.has("kernel")) return Domain::kernel;
  if (!arguments.has("userspace")) arguments.fail_missing("-u (applications) or -k (the kernel)");
  forbid_kernel_options(arguments, "-k, not -u");
  return Domain::user;
}

}  // namespace tracer::cli
