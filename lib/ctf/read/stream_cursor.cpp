#include "lib/ctf/read/stream_cursor.h"

#include "lib/base/error.h"

namespace tracer::ctf {

void StreamCursor::warn(Warning warning, size_t index) const {
  constexpr size_t max_warnings = 1U << 16U;
  if (batch_->warnings.size() < max_warnings)
    batch_->warnings.emplace_back(index, std::move(warning));
}

void StreamCursor::resume(const Position& position) {
  next_ = position;
  resumes_ = true;
  for (size_t file = 0; file < position.file; ++file) bytes_before_ += files_.at(file).size;
}

// Gives the offset of the last packet that the index has as over before the options' beginning.
uint64_t StreamCursor::seek(const StreamFile& file) const {
  const std::string_view bytes = file_->mapped->bytes().substr(0, file.size);
  const auto packet_at = [&](uint64_t offset) {
    return peek_packet(*file_->trace, bytes, offset, file.is_compressed());
  };
  const std::optional<Packet> first = packet_at(0);
  if (!first || first->stream->role_bits[slot::time_end] != 64) return 0;
  std::optional<uint64_t> offset;
  try {
    offset = seek_by_index(MappedFile(file.index_path()).bytes(), first->stream->clock,
                           options_.begin_ns);
  } catch (const Error&) {
    return 0;  // the packets' own headers then lead there
  }
  if (offset == 0U) return 0;
  const std::optional<Packet> packet = offset ? packet_at(*offset) : std::nullopt;
  if (packet && packet->end_ns().value_or(UINT64_MAX) < options_.begin_ns) return *offset;
  if (!options_.is_growing)
    warn({file.index_path(), 0, "the index does not describe its stream, and is not used"});
  return 0;
}

void StreamCursor::start_cursor(Source source) {
  auto shared = std::make_shared<Source>(std::move(source));
  shared->bytes = shared->frame ? shared->frame->bytes()
                                : shared->mapped->bytes().substr(0, shared->file->size);
  source_ = shared;
  const auto on_damage = [this](uint64_t offset, std::string text, size_t index) {
    if (source_->frame && source_->frame->is_cut) return;  // which has been said
    warn({source_->file->path(), source_->frame ? source_->offset : offset, std::move(text)},
         index);
  };
  cursor_.emplace(*source_->trace, source_->bytes, options_, source_->file->folder->origin,
                  on_damage, next_.within);
}

void StreamCursor::open_file(const StreamFile& file) {
  const bool is_fresh = !std::exchange(resumes_, false);
  if (file.lacks_index) warn({file.index_path(), 0, "the index is missing, so seeking is slower"});
  file_ = {&file, file.folder->load(),
           file.mapped ? file.mapped : std::make_shared<MappedFile>(file.path())};
  const bool seeks =
      is_fresh && options_.begin_ns > file.first_time_ns && !file_->mapped->is_copy();
  if (const uint64_t offset = seeks ? seek(file) : 0; offset != 0) {
    next_.frame_offset = offset;
    next_.within = file.is_compressed()
                       ? FileCursor::Position()
                       : FileCursor::Position{.next_offset = offset, .parsed_to = offset};
  }
  if (!file.is_compressed()) start_cursor(*file_);
}

// Damage up to the next sound frame is one piece.
void StreamCursor::open_frame() {
  const std::string_view bytes = file_->mapped->bytes().substr(0, file_->file->size);
  for (bool has_warned = false; !cursor_ && next_.frame_offset < bytes.size();) {
    Source source = *file_;
    source.offset = next_.frame_offset;
    const Frame& frame = source.frame.emplace(read_frame(bytes, source.offset));
    next_.frame_offset = frame.end;
    if (frame.is_cut && !options_.is_growing)
      warn({source.file->path(), source.offset,
            "the file ends inside this packet; what can be read of it is"});
    if (frame.error.empty()) {
      start_cursor(std::move(source));
    } else if (!std::exchange(has_warned, true)) {
      warn({source.file->path(), source.offset, "a compressed packet is skipped: " + frame.error});
    }
  }
}

bool StreamCursor::open_next() {
  bool is_past_end = false;
  if (cursor_) {
    const FileCursor::Position end = cursor_->position();
    next_.within = {end.history};
    is_past_end = end.is_past_end;
    cursor_.reset();
  }
  for (source_.reset(); next_.file < files_.size(); is_past_end = false) {
    const StreamFile& file = files_[next_.file];
    try {
      if (!file_) open_file(file);
      if (file.is_compressed() && !is_past_end) open_frame();
    } catch (const Error& error) {
      warn({file.path(), 0, error.what()});
    }
    if (cursor_) return true;
    file_.reset();
    bytes_before_ += file.size;
    next_ = {next_.file + 1, 0, {next_.within.history}};
  }
  return false;
}

void StreamCursor::fill(Batch& batch, size_t max_records) {
  batch_ = &batch;
  batch.warnings.clear();
  batch.records.resize(max_records);
  size_t count = 0;
  for (bool is_open = cursor_ || open_next(); is_open; is_open = open_next()) {
    batch.start = {next_.file, source_->offset, cursor_->position()};
    count = cursor_->read(batch.records.data(), max_records);
    if (count != 0) break;
  }
  batch.records.resize(count);
  batch.source = source_;
  batch.bytes_done = bytes_before_;
  if (count == 0) return;
  const uint64_t offset = source_->offset_of(batch.records.front());
  batch.bytes_done += offset;
  // Earlier batches may still be in use, and would only fault their pages in again.
  source_->mapped->done_below(offset - std::min<uint64_t>(offset, mebibyte));
}

}  // namespace tracer::ctf
