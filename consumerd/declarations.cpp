#include "consumerd/declarations.h"

#include "lib/protocol/ring_folder.h"

namespace tracer::consumerd {

ring::SharedShapes& Declarations::shapes_of(uint32_t stream_class) {
  return shapes_.try_emplace(stream_class, [this] { refresh(); }).first->second;
}

void Declarations::refresh() {
  const std::lock_guard lock(mutex_);
  const std::string bytes = log_.read_from(read_);
  if (bytes.empty()) return;
  ring_folder::Contents added;
  added.read_records(bytes);
  read_ += bytes.size();
  metadata_ += added.metadata;
  for (const auto& [stream_class, shapes] : added.shapes) shapes_of(stream_class).add(shapes);
}

const ring::SharedShapes& Declarations::shapes(uint32_t stream_class) {
  const std::lock_guard lock(mutex_);
  return shapes_of(stream_class);
}

std::string Declarations::metadata_from(size_t offset) {
  refresh();
  const std::lock_guard lock(mutex_);
  return metadata_.substr(offset);
}

}  // namespace tracer::consumerd
