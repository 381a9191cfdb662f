#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/protocol/model.h"

namespace tracer::sessiond {

// A session's named 64-bit words, in one page that filters read and applications may map. The page
// is made with the first variable: an eBPF array of one element if this daemon may have one, so
// that kernel filters reach it, and otherwise a memfd. Only the running command changes this.
class Variables {
 public:
  static constexpr size_t page_size = 4096;
  static constexpr size_t most = page_size / sizeof(int64_t);

  // Adds it with the value 0, unless it is there. Returns whether it was new.
  bool add(const std::string& name);
  void set(const std::string& name, int64_t value);
  // Undoes the adding of a command that failed.
  void keep_first(size_t count) { names_.resize(count); }

  // For good: a mapping cannot be taken back.
  void allow_writer(uint32_t uid) { writers_.insert(uid); }
  [[nodiscard]] bool may_write(uint32_t uid) const {
    return writers_.contains(uid) || writers_.contains(every_user);
  }
  [[nodiscard]] std::vector<uint32_t> writers() const { return {writers_.begin(), writers_.end()}; }

  // In the order of their words.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::vector<VariableStatus> status() const;

  // The eBPF array. Throws if the page is none.
  [[nodiscard]] int kernel_map() const;

  // What a process of this user is given, and the number under which it knows the page.
  [[nodiscard]] std::shared_ptr<const Fd> file_for(uint32_t uid) const {
    return may_write(uid) ? writable_ : readable_;
  }
  [[nodiscard]] uint64_t handle_for(uint32_t uid) const { return handles_[may_write(uid) ? 1 : 0]; }

 private:
  void make_page();
  [[nodiscard]] int64_t& word(size_t index) const;

  std::vector<std::string> names_;
  std::set<uint32_t> writers_;
  std::shared_ptr<const Fd> writable_;
  std::shared_ptr<const Fd> readable_;
  std::optional<SharedMapping> page_;
  std::array<uint64_t, 2> handles_{};
  bool is_kernel_map_ = false;
};

}  // namespace tracer::sessiond
