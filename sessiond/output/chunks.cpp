#include "sessiond/output/chunks.h"

#include <fnmatch.h>

#include <bit>

#include "lib/base/error.h"

namespace tracer::sessiond {
namespace {

constexpr const char* date_format = "%Y%m%dT%H%M%S%z";
constexpr size_t chunks_in_status = 10;

}  // namespace

void Chunks::begin() {
  if (began_.empty()) began_ = format_date(date_format);
}

// A number is taken if an earlier attempt could not archive its folder.
Folder Chunks::begin_closing(const Folder& output) const {
  for (uint64_t number = number_;; ++number) {
    if (auto made = output.try_make(fmt::format("closing-{}", number))) return std::move(*made);
  }
}

// The consumer's descriptor follows the folder that moves.
Folder Chunks::set_aside(const Folder& output, const Folder& closing, const std::string& trace,
                         Rollback& rollback) {
  if (output.has(trace)) {
    output.move(trace, closing, trace);
    rollback.add([&, trace] { closing.move(trace, output, trace); });
  }
  Folder next = output.make(trace);
  rollback.add([&, trace] { output.remove(trace); });
  return next;
}

ChunkInfo Chunks::archive(const Folder& output, const Folder& closing) {
  const std::string name = fmt::format("{}-{}-{}", began_, format_date(date_format), number_++);
  const uint64_t bytes = closing.size();
  const Folder place = output.open_or_make(archives);
  output.move(closing.path().filename(), place, name);
  archived_.push_back({name, bytes});
  return {place.path() / name, bytes};
}

void Chunks::discard(const Folder& output, const Folder& closing) {
  output.remove(closing.path().filename());
}

uint64_t Chunks::archived_bytes() const {
  uint64_t bytes = 0;
  for (const Archived& chunk : archived_) bytes += chunk.bytes;
  return bytes;
}

bool Chunks::is_chunk_name(const std::string& name) {
  const std::string date = "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*[+-][0-9][0-9][0-9][0-9]-";
  return fnmatch((date + date + "*[0-9]").c_str(), name.c_str(), 0) == 0;
}

void Chunks::adopt_earlier_runs(const Folder& output, const std::string& series,
                                const std::string& session) {
  if (!earlier_ && !series.empty()) earlier_.emplace(output, series, session);
}

void Chunks::retain(const Folder& output, uint64_t size) {
  if (size != 0 && earlier_) {
    for (const uint64_t own = archived_bytes();
         earlier_->count() + std::min<size_t>(archived_.size(), 1) > 1 &&
         own + earlier_->bytes() > size;
         ++deleted_)
      earlier_->delete_oldest(output);
  }
  // Without a limit only the list needs pruning, which is done whenever it has doubled.
  if (archived_.empty() || (size == 0 && !std::has_single_bit(archived_.size()))) return;
  const Folder place = output.open_or_make(archives);
  // Those that the user has taken away no longer count.
  std::erase_if(archived_, [&](const Archived& chunk) { return !place.has(chunk.name); });
  for (uint64_t bytes = archived_bytes(); size != 0 && bytes > size && archived_.size() > 1;) {
    // One that cannot be deleted is given up, so that it does not shield the others.
    const Archived oldest = std::move(archived_.front());
    archived_.pop_front();
    bytes -= oldest.bytes;
    place.remove(oldest.name);
    ++deleted_;
  }
}

ChunksStatus Chunks::status(const std::filesystem::path& output) const {
  ChunksStatus status{0, archived_.size(), archived_bytes(), deleted_, {}};
  for (size_t index = archived_.size() - std::min(archived_.size(), chunks_in_status);
       index < archived_.size(); ++index) {
    status.latest.push_back({output / archives / archived_[index].name, archived_[index].bytes});
  }
  return status;
}

}  // namespace tracer::sessiond
