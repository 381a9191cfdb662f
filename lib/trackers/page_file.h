#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::trackers {

// An index has let its user down. It is no Error, since the work is only to be done again.
struct IndexFailure : std::runtime_error {
  explicit IndexFailure(bool damaged)
      : runtime_error(damaged ? "the trace's index is damaged" : "cannot write the trace's index"),
        is_damage(damaged) {}

  bool is_damage;
};

// Numbered pages of any size, compressed and checked. A thread of its own writes them.
class PageFile {
 public:
  // In an unnamed file under TMPDIR, which is made when the first page comes.
  PageFile() = default;
  // An index: an empty file to be sealed, or one to be opened. Its failures are IndexFailures.
  explicit PageFile(Fd file) : file_(std::move(file)), is_index_(true) {}
  PageFile(const PageFile&) = delete;
  PageFile& operator=(const PageFile&) = delete;
  ~PageFile();

  uint32_t add(std::string bytes);
  void write(uint32_t page, std::string bytes);
  std::string read(uint32_t page);

  // Ends the file, and `open` then gives `root`.
  void seal(std::string root);
  std::string open();
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  struct Extent {
    uint64_t offset = 0;
    uint32_t size = 0;
    uint32_t room = 0;
    uint32_t checksum = 0;  // the frame's own, so that a page's earlier state does not pass for it
    uint32_t pending = 0;   // writes
  };
  struct Trailer;

  void write_queued();
  void wait_for(std::unique_lock<std::mutex>& lock, uint32_t page);
  std::string read(const Extent& extent) const;
  [[noreturn]] void fail_file(bool is_damage) const;

  Fd file_;
  bool is_index_ = false;
  std::mutex mutex_;  // for all below
  std::condition_variable has_work_;
  std::condition_variable has_written_;
  std::deque<std::pair<uint32_t, std::string>> queue_;
  std::vector<Extent> extents_;
  uint64_t size_ = 0;
  int error_ = 0;
  bool is_closing_ = false;
  std::thread writer_;
};

}  // namespace tracer::trackers
