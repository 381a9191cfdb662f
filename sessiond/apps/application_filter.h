#pragma once

#include <map>
#include <memory>

#include "lib/base/fd.h"
#include "lib/filter/filter.h"

namespace tracer::sessiond {

// A filter as applications are sent it.
struct ApplicationFilter {
  uint64_t handle = 0;
  std::string program;               // the texts of a `filter` message
  std::shared_ptr<const Fd> native;  // write-sealed; null if there is none
  uint32_t native_size = 0;
  bool reads_variables = false;
};

// Events whose fields lie alike share one filter, and so one descriptor and one mapping.
class ApplicationFilters {
 public:
  std::shared_ptr<const ApplicationFilter> place(filter::Program unplaced, const Schema& event);
  void drop_unused();

 private:
  std::map<std::string, std::weak_ptr<const ApplicationFilter>> by_program_;
};

}  // namespace tracer::sessiond
