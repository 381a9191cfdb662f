#include "lib/ctf/read/reader.h"

#include <algorithm>

#include "lib/base/error.h"

namespace tracer::ctf {

Reader::Reader(TraceFiles files, ReadOptions options)
    : options_(std::move(options)), files_(std::move(files)), streams_(files_.streams.size()) {
  std::map<std::string_view, size_t> first_of_ring;
  for (size_t number = 0; number < streams_.size(); ++number) {
    const StreamFile& file = files_.streams[number].front();
    Stream& stream = streams_[number];
    waiting_.push_back({file.first_wall_ns == INT64_MIN
                            ? INT64_MIN
                            : file.folder->origin.transform(file.first_wall_ns),
                        &stream});
    if (file.ring.empty()) continue;
    const auto [first, is_new] = first_of_ring.try_emplace(file.ring, number);
    if (is_new) continue;
    Ring& ring = rings_[file.ring];
    streams_[first->second].ring = stream.ring = &ring;
    if (ring.streams.empty()) ring.streams.push_back(&streams_[first->second]);
    ring.streams.push_back(&stream);
    ring.has_several_offsets |= file.folder->clock().offset_ns !=
                                files_.streams[first->second].front().folder->clock().offset_ns;
  }
  // In order of time, a repeated record comes right beside the original, unless offsets differ.
  options_.is_ordered |= !rings_.empty();
  std::sort(waiting_.rbegin(), waiting_.rend());
}

void Reader::open(Stream& stream, const StreamFile& file, const StreamHistory& history) {
  if (file.lacks_index)
    options_.warn({file.index_path(), 0, "the index is missing, so seeking is slower"});
  stream.trace = file.folder->load();
  stream.mapped = file.mapped ? file.mapped : std::make_shared<MappedFile>(file.path());
  const std::string_view bytes =
      stream.mapped->bytes().substr(0, file.mapped ? file.size : SIZE_MAX);
  stream.cursor = std::make_unique<FileCursor>(*stream.trace, bytes, file.path(), options_,
                                               file.folder->origin, history);
  if (options_.begin_ns <= file.first_time_ns || stream.mapped->is_copy()) return;
  try {
    stream.cursor->seek(MappedFile(file.index_path()).bytes(), file.index_path());
  } catch (const Error&) {
    return;  // the packets' own headers then lead there
  }
}

bool Reader::advance_in_later_files(Stream& stream) {
  const StreamFiles& files = files_.streams[&stream - streams_.data()];
  StreamHistory history;
  for (;;) {
    if (stream.cursor) {
      history = stream.cursor->history();
      stream.bytes_done += stream.mapped->bytes().size();
      stream.cursor.reset();
    }
    if (stream.next_file == files.size()) break;
    const StreamFile& file = files[stream.next_file++];
    try {
      open(stream, file, history);
    } catch (const Error& error) {
      options_.warn({file.path(), 0, error.what()});
      continue;
    }
    if (stream.cursor->advance()) return true;
  }
  stream.mapped.reset();
  stream.trace.reset();
  return false;
}

void Reader::admit_due_streams() {
  while (has_due_stream()) {
    Stream& stream = *waiting_.back().stream;
    waiting_.pop_back();
    if (!advance_in_later_files(stream)) continue;
    heap_.push_back({stream.cursor->record().wall_ns, &stream});
    std::ranges::push_heap(heap_, [](const Entry& one, const Entry& other) { return other < one; });
  }
}

[[gnu::always_inline]] inline void Reader::sink_top() {
  const size_t size = heap_.size();
  for (size_t parent = 0, child = 1; child < size; parent = child, child = 2 * child + 1) {
    if (child + 1 < size && heap_[child + 1] < heap_[child]) ++child;
    if (heap_[parent] < heap_[child]) return;
    std::swap(heap_[parent], heap_[child]);
  }
}

bool Reader::is_repeat(Stream& stream) {
  const Record& record = stream.cursor->record();
  const size_t kind = record.type == nullptr ? 1 : 0;
  Mark& own = stream.marks[kind];
  Mark& shared = stream.ring->marks[kind];
  own = {record.time_ns, own.time_ns == record.time_ns ? own.count + 1 : 1};
  if (stream.ring->has_several_offsets) {
    // A snapshot has no gap, so it has given all between its first record and its latest.
    stream.first_ns[kind] = std::min(stream.first_ns[kind], own.time_ns);
    return std::ranges::any_of(stream.ring->streams, [&](const Stream* other) {
      const Mark& latest = other->marks[kind];
      return other != &stream && other->first_ns[kind] <= own.time_ns &&
             std::pair(own.time_ns, own.count) <= std::pair(latest.time_ns, latest.count);
    });
  }
  if (shared.time_ns == own.time_ns && shared.count >= own.count) return true;
  shared = own;
  return false;
}

[[gnu::always_inline]] inline void Reader::advance() {
  constexpr uint32_t records_between_releases = 1U << 14U;

  if (!heap_.empty()) [[likely]] {
    Stream& stream = *heap_.front().stream;
    // The offset is that of the next packet, so the present one may be faulted in again.
    if (++records_ % records_between_releases == 0) [[unlikely]]
      stream.mapped->done_below(stream.cursor->offset());
    if (stream.cursor->advance() || advance_in_later_files(stream)) [[likely]] {
      heap_.front().wall_ns = stream.cursor->record().wall_ns;
    } else {
      heap_.front() = heap_.back();
      heap_.pop_back();
    }
    sink_top();
  }
  if (has_due_stream()) [[unlikely]]
    admit_due_streams();
}

const Record* Reader::next() {
  contents_.reset();
  for (;;) {
    advance();
    if (heap_.empty()) return nullptr;
    Stream& stream = *heap_.front().stream;
    if (stream.ring == nullptr || !is_repeat(stream)) [[likely]]
      return &stream.cursor->record();
  }
}

double Reader::progress() const {
  uint64_t all = 1;
  uint64_t done = 0;
  for (const StreamFiles& files : files_.streams) {
    for (const StreamFile& file : files) all += file.size;
  }
  for (const Stream& stream : streams_)
    done += stream.bytes_done + (stream.cursor ? stream.cursor->offset() : 0);
  return static_cast<double>(done) / static_cast<double>(all);
}

}  // namespace tracer::ctf
