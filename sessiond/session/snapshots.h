#pragma once

#include "sessiond/session/recorder.h"

namespace tracer::sessiond {

// A folder that the request names is written with the requester's rights, and the session's own
// with its owner's. `number` counts the session's snapshots.
command::Archive take_snapshot(Recorder& recorder, const command::Snapshot& request,
                               const Credentials& requester, uint64_t number);

void set_snapshot_output(Recorder& recorder, const SnapshotOutput& output);

}  // namespace tracer::sessiond
