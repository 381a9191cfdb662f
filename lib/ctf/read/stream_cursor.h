#pragma once

#include "lib/ctf/read/file_cursor.h"
#include "lib/ctf/read/frames.h"
#include "lib/ctf/read/trace_files.h"

namespace tracer::ctf {

// Keeps alive what records point to.
struct Source {
  // In the file.
  [[nodiscard]] uint64_t offset_of(const Record& record) const {
    return frame ? offset : record.packet - bytes.data() + record.header_position / 8;
  }
  [[nodiscard]] Warning fields_left_out(const Record& event, const std::string& reason) const {
    return {file->path(), offset_of(event), "an event's fields are left out: " + reason};
  }

  const StreamFile* file;
  std::shared_ptr<const TraceClass> trace;
  std::shared_ptr<MappedFile> mapped;
  uint64_t offset = 0;              // of the frame
  std::optional<Frame> frame = {};  // if the file is compressed
  std::string_view bytes = {};
};

// Reads one stream through all its files, a batch of records at a time. A file is mapped only while
// it is being read.
class StreamCursor {
 public:
  struct Position {
    uint64_t file = 0;
    uint64_t frame_offset = 0;
    FileCursor::Position within = {};
  };
  struct Batch {
    std::shared_ptr<const Source> source;
    std::vector<Record> records;  // none at the stream's end
    // Each comes before the record with that index.
    std::vector<std::pair<size_t, Warning>> warnings;
    Position start;
    uint64_t bytes_done = 0;  // of the stream's files
  };

  // Both must outlive it.
  StreamCursor(const StreamFiles& files, const ReadOptions& options)
      : files_(files), options_(options) {}

  // Before the first batch.
  void resume(const Position& position);
  void fill(Batch& batch, size_t max_records);

 private:
  bool open_next();
  void open_file(const StreamFile& file);
  void open_frame();
  [[nodiscard]] uint64_t seek(const StreamFile& file) const;
  void start_cursor(Source source);
  void warn(Warning warning, size_t index = 0) const;

  const StreamFiles& files_;
  const ReadOptions& options_;
  Batch* batch_ = nullptr;
  Position next_;  // of the next cursor
  bool resumes_ = false;
  uint64_t bytes_before_ = 0;
  std::optional<Source> file_;  // without its bytes
  std::shared_ptr<const Source> source_;
  std::optional<FileCursor> cursor_;
};

}  // namespace tracer::ctf
