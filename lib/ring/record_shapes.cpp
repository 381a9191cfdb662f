#include "lib/ring/record_shapes.h"

namespace tracer::ring {

size_t RecordShape::measure(std::string_view bytes) const {
  size_t size = 0;
  for (const RecordShape::Step step : steps) {
    size += step.fixed;
    if (size > bytes.size()) return ShapeTable::cut;
    if (step.element_size == 0) {
      size = bytes.find('\0', size) + 1;
      if (size == 0) return ShapeTable::cut;
    } else {
      size += size_t{step.element_size} *
              load_unaligned<uint32_t>(bytes.data() + size - sizeof(uint32_t));
    }
  }
  size += trailing;
  return size <= bytes.size() ? size : ShapeTable::cut;
}

void ShapeTable::add(RecordShape shape) {
  if (shape.id >= entries_.size()) entries_.resize(shape.id + 1, absent);
  if (shape.steps.empty()) {
    entries_[shape.id] = shape.trailing;
  } else {
    entries_[shape.id] = variable | variable_shapes_.size();
    variable_shapes_.push_back(std::move(shape));
  }
}

size_t ShapeTable::measure(uint32_t id, std::string_view bytes) const {
  const uint32_t entry = id < entries_.size() ? entries_[id] : absent;
  if (entry == absent) return unknown;
  if (entry < variable) return entry <= bytes.size() ? entry : cut;

  return variable_shapes_[entry & ~variable].measure(bytes);
}

size_t ShapeTable::size_of_first(std::string_view records) const {
  const RecordHeader header = decode_header(records, 0);
  return header.size + measure(header.id, records.substr(header.size));
}

Scan ShapeTable::scan(std::string_view bytes, uint64_t previous_time, uint64_t latest_time) const {
  Scan found;
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  uint64_t last = previous_time;
  uint64_t events = 0;
  const auto finish = [&](Scan::End reason) {
    return Scan{reason, static_cast<size_t>(at - bytes.data()), events, found.first_time, last};
  };
  while (at != end) {
    if (end - at >= TRACER_COMPACT_SIZE && load_unaligned<uint32_t>(at) == TRACER_PADDING)
      return finish(Scan::End::padding);
    auto [id, time, header_size] = decode_header({at, static_cast<size_t>(end - at)}, last);
    if (header_size == 0) return finish(Scan::End::cut);
    const char* body = at + header_size;
    const size_t size = measure(id, {body, static_cast<size_t>(end - body)});
    if (size == cut) return finish(Scan::End::cut);
    if (size == unknown || time < last || time > latest_time) return finish(Scan::End::damage);
    if (events++ == 0) found.first_time = time;
    last = time;
    at = body + size;

    // In a run of one fixed-size event the next address does not wait for a table look-up.
    if (id >= TRACER_EXTENDED || entries_[id] >= variable) continue;
    for (const auto stride = static_cast<ptrdiff_t>(TRACER_COMPACT_SIZE + size); end - at >= stride;
         at += stride, ++events) {
      const auto next = load_unaligned<uint32_t>(at);
      time = compact_time(next, last);
      if ((next & TRACER_EXTENDED) != id || time > latest_time) break;
      last = time;
    }
  }
  return finish(Scan::End::exhausted);
}

void SharedShapes::add(const std::vector<RecordShape>& shapes) {
  const std::lock_guard lock(mutex_);
  auto grown = std::make_shared<ShapeTable>(*table_);
  for (const RecordShape& shape : shapes) grown->add(shape);
  table_ = std::move(grown);
}

std::shared_ptr<const ShapeTable> SharedShapes::table() const {
  if (refresh_) refresh_();
  const std::lock_guard lock(mutex_);
  return table_;
}

}  // namespace tracer::ring
