// How a session takes snapshots.

#include "lib/base/text.h"
#include "sessiond/common/file_names.h"
#include "sessiond/session/session.h"
#include "sessiond/session/unlocked.h"

namespace tracer::sessiond {
namespace {

Folder make_snapshot_folder(const Folder& output, const std::string& name, uint64_t number) {
  const std::string date = date_for_name();
  for (;; ++number) {
    if (auto made = output.try_make(fmt::format("{}-{}-{}", name, date, number))) {
      return std::move(*made);
    }
  }
}

}  // namespace

void Session::require_snapshot_mode() const {
  if (settings_.snapshot_mode) return;
  fail("session {} writes its trace as it runs; use 'tracer rotate', or 'tracer create --snapshot'",
       in_quotes(name()));
}

void Session::set_snapshot_output(Lock& lock, const SnapshotOutput& output) {
  require_snapshot_mode();
  if (output.path.empty()) {
    if (!origin_.output || (output.name != "1" && output.name != settings_.snapshot_output.name)) {
      fail("session {} has no snapshot output {}; see 'tracer snapshot list-output'",
           in_quotes(name()), in_quotes(output.name));
    }
    origin_.output.reset();
    settings_.snapshot_output = {};
    return;
  }
  check_name("snapshot", output.name);
  if (origin_.output) {
    fail("session {} has a snapshot output; remove it with 'tracer snapshot del-output 1'",
         in_quotes(name()));
  }
  std::unique_ptr<OutputFolder> folder;
  {
    const Unlocked unlocked(lock);
    folder = std::make_unique<OutputFolder>(output.path, origin_.owner, OutputFolder::Use::shared);
  }
  origin_.output = std::move(folder);
  settings_.snapshot_output = output;
}

command::Archive Session::write_snapshot(const command::Snapshot& request,
                                         const Credentials& requester) {
  const SnapshotOutput& usual = settings_.snapshot_output;
  std::optional<OutputFolder> named;
  if (request.output.empty()) {
    origin_.output->restore();
  } else {
    named.emplace(request.output, requester, OutputFolder::Use::shared);
  }
  const Folder output = named ? named->open() : origin_.output->open();
  const Folder folder =
      make_snapshot_folder(output, request.name.empty() ? usual.name : request.name, snapshots_);
  try {
    TraceHandle::write_snapshot(traces(), folder,
                                request.max_size != 0 ? request.max_size : usual.max_size);
  } catch (const Error&) {
    output.remove(folder.path().filename());
    throw;
  }
  return {name(), folder.path(), folder.size()};
}

command::Archive Session::snapshot(Lock& lock, const ApplicationMap& applications,
                                   const command::Snapshot& request, const Credentials& requester) {
  require_snapshot_mode();
  if (!request.name.empty()) check_name("snapshot", request.name);
  if (request.output.empty() && !origin_.output) {
    fail("session {} has no snapshot output; name a folder, or use 'tracer snapshot add-output'",
         in_quotes(name()));
  }
  if (traces().empty()) {
    fail("session {} has recorded nothing; it needs 'tracer enable' and 'tracer start'",
         in_quotes(name()));
  }
  command::Archive archive;
  try {
    dump_state(lock, applications, true);
    const Unlocked unlocked(lock);
    archive = write_snapshot(request, requester);
  } catch (const Error&) {
    for (const TraceHandle* trace : traces()) trace->freeze(true);
    throw;
  }
  ++snapshots_;
  return archive;
}

}  // namespace tracer::sessiond
