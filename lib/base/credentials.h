#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tracer {

struct Credentials {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;

  static Credentials of_peer(int socket);
  [[nodiscard]] bool is_in_group(uint32_t group) const;
};

// While it lives, this thread of a root daemon opens and creates files with another user's rights.
class ActAs {
 public:
  explicit ActAs(const Credentials& user);
  ActAs(const ActAs&) = delete;
  ActAs& operator=(const ActAs&) = delete;
  ~ActAs();

 private:
  std::optional<Credentials> before_;
};

}  // namespace tracer
