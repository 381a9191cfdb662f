#include "lib/trackers/page_file.h"

#include <fcntl.h>
#include <zstd.h>

#include <cstdlib>
#include <memory>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

namespace tracer::trackers {
namespace {

// The writer is woken for many pages at once, since a wake-up costs as much as a page.
constexpr size_t batch_pages = 16;
constexpr size_t max_queued = 4 * batch_pages;

// /tmp is often memory.
std::string scratch_folder() {
  const char* chosen = getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

uint32_t checksum_of(std::string_view frame) {
  return load_unaligned<uint32_t>(frame.data() + frame.size() - sizeof(uint32_t));
}

}  // namespace

struct PageFile::Trailer {
  static constexpr std::array<char, 16> expected{"tracer index 1\n"};

  Extent root;
  Extent extents;
  std::array<char, 16> version = expected;
};

PageFile::~PageFile() {
  if (!writer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  has_work_.notify_one();
  writer_.join();
}

void PageFile::fail_file(bool is_damage) const {
  if (is_index_) throw IndexFailure(is_damage);
  fail_errno("a long trace needs a temporary file, and TMPDIR names its folder; cannot use {}",
             in_quotes(scratch_folder()));
}

uint32_t PageFile::add(std::string bytes) {
  std::unique_lock lock(mutex_);
  const auto page = static_cast<uint32_t>(extents_.size());
  extents_.emplace_back();
  lock.unlock();
  write(page, std::move(bytes));
  return page;
}

void PageFile::write(uint32_t page, std::string bytes) {
  if (!file_) {
    std::string path = scratch_folder() + "/tracer-XXXXXX";
    file_.reset(mkostemp(path.data(), O_CLOEXEC));
    if (!file_ || unlink(path.c_str()) != 0) fail_file(false);
  }
  if (!writer_.joinable()) writer_ = std::thread(&PageFile::write_queued, this);
  std::unique_lock lock(mutex_);
  if (queue_.size() == max_queued) wait_for(lock, queue_[batch_pages].first);
  ++extents_[page].pending;
  queue_.emplace_back(page, std::move(bytes));
  if (queue_.size() == batch_pages) has_work_.notify_one();
}

void PageFile::wait_for(std::unique_lock<std::mutex>& lock, uint32_t page) {
  if (extents_[page].pending != 0) has_work_.notify_one();
  has_written_.wait(lock, [&] { return extents_[page].pending == 0; });
  errno = error_;
  if (error_ != 0) fail_file(false);
}

void PageFile::write_queued() {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  // Time counts for more than room.
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, -4);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string room;
  for (std::unique_lock lock(mutex_);;) {
    has_work_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
    if (is_closing_) return;
    const auto [page, bytes] = std::move(queue_.front());
    queue_.pop_front();
    Extent extent = extents_[page];
    lock.unlock();

    room.resize(std::max(room.size(), ZSTD_compressBound(bytes.size())));
    const size_t size =
        ZSTD_compress2(zstd.get(), room.data(), room.size(), bytes.data(), bytes.size());
    int error = size > UINT32_MAX / 2 ? ENOMEM : 0;
    if (error == 0) {
      // A page that is changed mostly grows by a few bytes, and then stays where it is.
      if (size > extent.room) extent = {size_, 0, static_cast<uint32_t>(size + size / 16)};
      size_ = std::max(size_, extent.offset + extent.room);
      extent.size = size;
      extent.checksum = checksum_of({room.data(), size});
      if (!write_at(file_.get(), {room.data(), size}, extent.offset)) error = errno;
    }

    lock.lock();
    if (error != 0) error_ = error;
    extent.pending = extents_[page].pending - 1;
    extents_[page] = extent;
    has_written_.notify_one();
  }
}

std::string PageFile::read(const Extent& extent) const {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd(ZSTD_createDCtx(),
                                                                               ZSTD_freeDCtx);
  constexpr uint64_t max_ratio = 1U << 15U;  // of zstd
  errno = EIO;
  std::string frame(extent.size, '\0');
  if (extent.size < sizeof extent.checksum ||
      pread(file_.get(), frame.data(), frame.size(), static_cast<off_t>(extent.offset)) !=
          extent.size ||
      checksum_of(frame) != extent.checksum)
    fail_file(true);
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > std::min<uint64_t>(max_ratio * frame.size(), UINT32_MAX)) fail_file(true);
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(zstd.get(), bytes.data(), size, frame.data(), frame.size()) != size)
    fail_file(true);
  return bytes;
}

std::string PageFile::read(uint32_t page) {
  std::unique_lock lock(mutex_);
  wait_for(lock, page);
  const Extent extent = extents_[page];
  lock.unlock();
  return read(extent);
}

void PageFile::seal(std::string root) {
  const auto settle = [this](std::string bytes) {
    const uint32_t page = add(std::move(bytes));
    std::unique_lock lock(mutex_);
    wait_for(lock, page);
    return extents_[page];
  };
  // Pages are written in order, so after the root the writer is idle.
  const Trailer trailer{
      settle(std::move(root)),
      settle({reinterpret_cast<const char*>(extents_.data()), extents_.size() * sizeof(Extent)})};
  if (!write_at(file_.get(), {reinterpret_cast<const char*>(&trailer), sizeof trailer}, size_))
    fail_file(false);
}

std::string PageFile::open() {
  Trailer trailer;
  const off_t offset = lseek(file_.get(), -static_cast<off_t>(sizeof trailer), SEEK_END);
  if (pread(file_.get(), &trailer, sizeof trailer, offset) != sizeof trailer ||
      trailer.version != Trailer::expected ||
      std::max(trailer.root.size, trailer.extents.size) > offset)
    fail_file(true);
  const std::string extents = read(trailer.extents);
  extents_.resize(extents.size() / sizeof(Extent));
  extents.copy(reinterpret_cast<char*>(extents_.data()), extents_.size() * sizeof(Extent));
  return read(trailer.root);
}

}  // namespace tracer::trackers
