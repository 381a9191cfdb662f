#include "consumerd/recovery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "consumerd/snapshot.h"
#include "consumerd/user_rings.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/ring_folder.h"

namespace tracer::consumerd {
namespace {

// The machine may have been started again since, so no time is too late to be believed.
uint64_t far_clock() { return trace_time() + (uint64_t{1} << 62U); }

ring_folder::Contents read_contents(const std::string& folder) {
  ring_folder::Contents contents;
  std::string path = folder + "/" + ring_folder::description_file;
  const std::optional<std::string> description = read_file(path);
  if (!description) fail_errno("cannot read {}", in_quotes(path));
  try {
    contents.read_description(*description);
    for (const char* name : {ring_folder::older_state_file, ring_folder::state_file}) {
      path = folder + "/" + name;
      contents.read_records(read_file(path).value_or(""));
    }
  } catch (const Error& error) {
    fail("cannot use {}: {}", in_quotes(path), error.what());
  }
  return contents;
}

// Null if its process has ended and its events were written, when the daemon deletes it.
std::unique_ptr<UserRings> open_rings(const std::string& folder, const ring_folder::Rings& rings) {
  const std::string path = folder + "/" + rings.name + ring_folder::ring_suffix;
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && errno == ENOENT) return nullptr;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail_errno("cannot read {}", in_quotes(path));
  if (static_cast<uint64_t>(status.st_size) < ring::data_offset(rings.geometry, 0)) {
    fail("{} is cut short; move it away to recover the others", in_quotes(path));
  }
  return std::make_unique<UserRings>(std::move(file), rings.geometry, SharedMapping::Access::copy,
                                     far_clock);
}

}  // namespace

Totals recover(const std::string& folder, const std::string& output) {
  ring_folder::Contents contents = read_contents(folder);
  std::map<uint32_t, ring::SharedShapes> shapes;
  for (const auto& [stream_class, list] : contents.shapes) shapes[stream_class].add(list);

  std::vector<SnapshotPart> parts(1);
  SnapshotPart& part = parts.front();
  Fd destination(open(output.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!destination) fail_errno("cannot open {}", in_quotes(output));
  part.sink = sink::open("file", {std::move(destination), {geteuid(), getegid(), {}}});
  part.uuid = contents.uuid;
  part.metadata = std::move(contents.metadata);
  for (ring_folder::StateEvent& event : contents.state)
    part.state.push_back({event.id, std::move(event.fields), event.time});

  std::vector<std::shared_ptr<HeldRings>> held;
  for (const ring_folder::Rings& rings : contents.rings) {
    std::unique_ptr<UserRings> source = open_rings(folder, rings);
    if (!source) continue;
    Stream::Options stream{rings.stream_class, rings.name};
    stream.shapes = &shapes[rings.stream_class];
    stream.instance = first_instance_of(held.size() + 1);
    HeldRings& added = *held.emplace_back(
        std::make_shared<HeldRings>(std::move(source), stream, nullptr, rings.created));
    added.include_unread(rings.geometry);
    added.freeze(part.rings);
  }
  write_snapshot(std::move(parts), 0);
  Totals totals;
  for (const auto& rings : held) totals += rings->totals();
  return totals;
}

}  // namespace tracer::consumerd
