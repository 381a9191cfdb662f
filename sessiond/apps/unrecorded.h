#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tracer::sessiond {

// The applications that a session wanted and did not record, for some or all of their time.
class Unrecorded {
 public:
  // `label` is as Application::label() gives it. One that comes again soon is counted once.
  void add(const std::string& label, const std::string& reason);

  [[nodiscard]] uint64_t count() const { return count_; }
  // A sentence for each reason, which names the first few.
  [[nodiscard]] std::vector<std::string> describe() const;

 private:
  struct Group {
    size_t number = 0;
    uint64_t count = 0;
    std::vector<std::string> first_labels;
  };

  std::map<std::string, Group> by_reason_;
  std::map<std::string, uint32_t> seen_;  // by label, a bit for the number of each group
  uint64_t count_ = 0;
};

}  // namespace tracer::sessiond
