#include "sessiond/output/earlier_runs.h"

#include <sys/file.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/time.h"
#include "lib/ctf/model/packet_format.h"
#include "sessiond/output/chunks.h"

namespace tracer::sessiond {
namespace {

constexpr const char* mark_name = ".retained";

std::string mark_of(const std::string& run, const std::string& series, const std::string& session) {
  return fmt::format("tracer retention 1\n{}\n{}\n{}\n", session, series, run);
}

bool is_unarchived(const std::string& name) {
  return name == "ust" || name == "kernel" || name.starts_with("closing-") ||
         name == ctf::store_file;
}

int64_t modified_ns(const Folder& folder, const std::string& name) {
  const auto status = folder.examine(name);
  return status ? status->st_mtim.tv_sec * int64_t{second} + status->st_mtim.tv_nsec : 0;
}

// The output's path may hold links, but the runs lie beside the folder itself.
std::string name_in(const Folder& parent, const Folder& output) {
  const auto own = output.examine(".");
  for (const std::string& name : parent.entries()) {
    if (const auto other = parent.examine(name); own && other && other->st_ino == own->st_ino)
      return name;
  }
  return "";
}

}  // namespace

EarlierRuns::EarlierRuns(const Folder& output, const std::string& series,
                         const std::string& session) {
  const Folder parent = output.open("..");
  output.write(mark_name, mark_of(name_in(parent, output), series, session));
  for (const std::string& name : parent.entries()) {
    try {
      const Folder run = parent.open(name);
      if (run.read(mark_name) == mark_of(name, series, session) &&
          flock(run.fd(), LOCK_EX | LOCK_NB) == 0)
        add_pieces(run);
    } catch (const Error&) {
      continue;  // no folder, or another user's
    }
  }
  std::ranges::sort(pieces_, {}, [](const Piece& piece) {
    return std::tuple(piece.modified_ns, piece.chunk.empty(), piece.chunk.size(), piece.chunk);
  });
  for (const Piece& piece : pieces_) bytes_ += piece.bytes;
}

void EarlierRuns::add_pieces(const Folder& run) {
  Piece rest{modified_ns(run, "."), run.path().filename(), "", 0};
  for (const std::string& name : run.entries())
    rest.bytes += is_unarchived(name) ? run.size(name) : 0;
  if (rest.bytes != 0) pieces_.push_back(rest);
  if (!run.has(Chunks::archives)) return;
  const Folder archives = run.open(Chunks::archives);
  for (const std::string& name : archives.entries()) {
    if (Chunks::is_chunk_name(name))
      pieces_.push_back({modified_ns(archives, name), rest.run, name, archives.size(name)});
  }
}

void EarlierRuns::unmark_if_empty(const Folder& output) {
  if (output.entries() == std::vector<std::string>{mark_name}) output.remove(mark_name);
}

void EarlierRuns::delete_oldest(const Folder& output) {
  const Piece oldest = std::move(pieces_.front());
  pieces_.pop_front();
  bytes_ -= oldest.bytes;
  const Folder parent = output.open("..");
  if (!parent.has(oldest.run)) return;
  const Folder run = parent.open(oldest.run);
  if (oldest.chunk.empty()) {
    for (const std::string& name : run.entries()) {
      if (is_unarchived(name)) run.remove(name);
    }
  } else if (run.has(Chunks::archives)) {
    run.open(Chunks::archives).remove(oldest.chunk);
  }
  // What the user has put there stays, and so does the folder then.
  if (std::ranges::count(pieces_, oldest.run, &Piece::run) != 0) return;
  if (run.has(Chunks::archives) && run.open(Chunks::archives).entries().empty())
    run.remove(Chunks::archives);
  unmark_if_empty(run);
  if (run.entries().empty()) parent.remove(oldest.run);
}

}  // namespace tracer::sessiond
