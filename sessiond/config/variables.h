#pragma once

#include <deque>
#include <memory>
#include <set>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/protocol/model.h"

namespace tracer::sessiond {

// A session's named 64-bit words. Applications' filters read them in a memfd. Kernel filters can
// read only an eBPF map, which cannot be given away read-only, so that is a second copy, and
// whoever sets a variable stores to both. Only the running command changes this.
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

  // An array of one element, the page. Throws if this daemon may not have one.
  [[nodiscard]] int kernel_map() const;

  // A page as an application is given it.
  struct Access {
    uint64_t handle = 0;
    std::shared_ptr<const Fd> file;
    bool is_writable = false;
  };
  [[nodiscard]] const Access& for_filters() const { return readable_; }
  [[nodiscard]] const std::vector<Access>& for_writers() const { return writable_; }

 private:
  void make_pages();
  void store(size_t word, int64_t value) const;

  std::vector<std::string> names_;
  std::set<uint32_t> writers_;
  Access readable_;
  std::vector<Access> writable_;  // the memfd, and then the map if there is one
  std::deque<SharedMapping> pages_;
};

}  // namespace tracer::sessiond
