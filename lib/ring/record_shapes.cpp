#include "lib/ring/record_shapes.h"

#include "lib/ring/layout.h"

namespace tracer::ring {
namespace {

constexpr uint64_t advance(uint64_t time, uint32_t compact) {
  return time + (((compact >> TRACER_ID_BITS) - time) & (compact_time_range - 1));
}

}  // namespace

uint64_t time_of_first(std::string_view records, uint64_t previous_time) {
  if (records.empty()) return previous_time;
  const auto word = load_unaligned<uint32_t>(records.data());
  return (word & TRACER_EXTENDED) == TRACER_EXTENDED
             ? load_unaligned<uint64_t>(records.data() + TRACER_COMPACT_SIZE)
             : advance(previous_time, word);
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

  const RecordShape& shape = variable_shapes_[entry & ~variable];
  size_t size = 0;
  for (const RecordShape::Step step : shape.steps) {
    size += step.fixed;
    if (size > bytes.size()) return cut;
    if (step.element_size == 0) {
      size = bytes.find('\0', size) + 1;
      if (size == 0) return cut;
    } else {
      size += size_t{step.element_size} *
              load_unaligned<uint32_t>(bytes.data() + size - sizeof(uint32_t));
    }
  }
  size += shape.trailing;
  return size <= bytes.size() ? size : cut;
}

size_t ShapeTable::size_of_first(std::string_view records) const {
  const auto word = load_unaligned<uint32_t>(records.data());
  const bool is_extended = (word & TRACER_EXTENDED) == TRACER_EXTENDED;
  const size_t header = is_extended ? TRACER_EXTENDED_SIZE : TRACER_COMPACT_SIZE;
  return header + measure(is_extended ? word >> TRACER_ID_BITS : word & TRACER_EXTENDED,
                          records.substr(header));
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
    if (end - at < TRACER_COMPACT_SIZE) return finish(Scan::End::cut);
    const auto word = load_unaligned<uint32_t>(at);
    uint32_t id = word & TRACER_EXTENDED;
    uint64_t time = advance(last, word);
    const char* body = at + TRACER_COMPACT_SIZE;
    if (id == TRACER_EXTENDED) {
      if (word == TRACER_PADDING) return finish(Scan::End::padding);
      if (end - at < TRACER_EXTENDED_SIZE) return finish(Scan::End::cut);
      id = word >> TRACER_ID_BITS;
      time = load_unaligned<uint64_t>(body);
      body = at + TRACER_EXTENDED_SIZE;
    }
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
      time = advance(last, next);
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
  const std::lock_guard lock(mutex_);
  return table_;
}

}  // namespace tracer::ring
