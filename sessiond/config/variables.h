#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/protocol/model.h"
#include "sessiond/common/rollback.h"

namespace tracer::sessiond {

// A session's named 64-bit words. Applications' filters read them in a memfd. Kernel filters can
// read only an eBPF map, which cannot be given away read-only, so that is a second copy, and
// whoever sets a variable stores to both. Any thread may call this: triggers share it with their
// session.
class Variables {
 public:
  static constexpr size_t page_size = 4096;
  static constexpr size_t max_count = page_size / sizeof(int64_t);

  // Adds it with the value 0, unless it is there. Returns whether it was new.
  bool add(const std::string& name, Rollback& rollback);
  // Of one that was added.
  void set(const std::string& name, int64_t value);

  // For good: a mapping cannot be taken back.
  void allow_writer(uint32_t uid);
  [[nodiscard]] bool may_write(uint32_t uid) const;
  [[nodiscard]] std::vector<uint32_t> writers() const;

  // In the order of their words. A free word has an empty name.
  [[nodiscard]] std::shared_ptr<const std::vector<std::string>> names() const;
  [[nodiscard]] std::vector<VariableStatus> status() const;

  // An array of one element, the page. Throws if this daemon may not have one.
  [[nodiscard]] int kernel_map() const;

  // A page as an application is given it.
  struct Access {
    uint64_t handle = 0;
    std::shared_ptr<const Fd> file;
    bool is_writable = false;
  };
  // These are fixed once there is a name.
  [[nodiscard]] const Access& for_filters() const { return readable_; }
  [[nodiscard]] const std::vector<Access>& for_writers() const { return writable_; }

 private:
  void make_pages();
  [[nodiscard]] size_t word_of(const std::string& name) const;
  void name_word(size_t word, const std::string& name);
  void store(size_t word, int64_t value) const;

  mutable std::mutex mutex_;
  std::shared_ptr<const std::vector<std::string>> names_ =
      std::make_shared<std::vector<std::string>>();
  std::map<std::string, uint64_t> uses_;  // the adds that were not rolled back
  std::set<uint32_t> writers_;
  Access readable_;
  std::vector<Access> writable_;  // the memfd, and then the map if there is one
  std::deque<SharedMapping> pages_;
};

}  // namespace tracer::sessiond
