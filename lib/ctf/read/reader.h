#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "lib/ctf/read/file_cursor.h"
#include "lib/ctf/read/trace_files.h"

namespace tracer::ctf {

// Merges streams in order of time. A file is mapped only while its time has come, and a record that
// several snapshots hold is given once.
class Reader {
 public:
  Reader(TraceFiles files, ReadOptions options);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Null at the end. The record, its class and its contents hold until the next call.
  const Record* next();
  const Contents& contents() {
    if (!contents_) contents_ = heap_.front().stream->cursor->contents(storage_);
    return *contents_;
  }
  [[nodiscard]] size_t stream_number() const { return heap_.front().stream - streams_.data(); }

  [[nodiscard]] const TraceFiles& files() const { return files_; }
  // From 0 to 1.
  [[nodiscard]] double progress() const;

 private:
  // The latest time that was read, and how many records had it.
  struct Mark {
    uint64_t time_ns = 0;
    uint64_t count = 0;
  };
  using Marks = std::array<Mark, 2>;  // of events, and of losses
  struct Stream;
  struct Ring {
    Marks marks;
    std::vector<const Stream*> streams;
    bool has_several_offsets = false;  // `regenerate metadata` came between its snapshots
  };
  struct Stream {
    Ring* ring = nullptr;  // if another stream has the same ring
    Marks marks;
    std::array<uint64_t, 2> first_ns{UINT64_MAX, UINT64_MAX};
    size_t next_file = 0;
    uint64_t bytes_done = 0;
    std::shared_ptr<const TraceClass> trace;
    std::shared_ptr<MappedFile> mapped;
    std::unique_ptr<FileCursor> cursor;
  };
  struct Entry {
    int64_t wall_ns;
    Stream* stream;

    bool operator<(const Entry& other) const {
      return wall_ns != other.wall_ns ? wall_ns < other.wall_ns : stream < other.stream;
    }
  };

  void advance();
  static bool is_repeat(Stream& stream);
  bool advance_in_later_files(Stream& stream);
  void open(Stream& stream, const StreamFile& file, const StreamHistory& history);
  [[nodiscard]] bool has_due_stream() const {
    return !waiting_.empty() &&
           (heap_.empty() ||
            (options_.is_ordered && waiting_.back().wall_ns <= heap_.front().wall_ns));
  }
  void admit_due_streams();
  void sink_top();

  ReadOptions options_;
  TraceFiles files_;
  std::vector<Stream> streams_;
  std::map<std::string, Ring> rings_;
  std::vector<Entry> waiting_;  // the next to begin is last
  std::vector<Entry> heap_;     // its top has the current record
  uint32_t records_ = 0;
  std::vector<Value> storage_;
  std::optional<Contents> contents_;
};

}  // namespace tracer::ctf
