#include "cli/reading/follow.h"

#include <poll.h>

#include <algorithm>
#include <optional>
#include <set>

#include "cli/client/client.h"
#include "cli/reading/trace_reading.h"
#include "lib/base/error.h"
#include "lib/base/time.h"
#include "lib/base/trace_clock.h"

namespace tracer::cli {
namespace {

// Nothing if the session or its daemon is gone.
std::optional<SessionStatus> ask_again(const SessionStatus& session, bool flushes) {
  try {
    SessionStatus now = flushes ? flush_session(session.name) : send(command::Status{session.name});
    return now.output == session.output ? std::optional(std::move(now)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string newest_chunk(const std::optional<SessionStatus>& session) {
  return !session                         ? "gone"
         : session->chunks.latest.empty() ? ""
                                          : session->chunks.latest.back().path;
}

// Returns false if nobody reads the output any more.
bool pause_between_passes() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 200) <= 0;
}

}  // namespace

// Each pass takes one stretch of time, all of which lies before the flush, so events come in order
// and once, whatever rotates meanwhile.
void follow(SessionStatus session, ctf::ReadOptions options,
            const std::function<void(const trace::Trace&, const ctf::ReadOptions&)>& show) {
  constexpr uint64_t clock_margin = 20 * millisecond;
  const uint64_t end_ns = options.end_ns;
  std::set<std::string> finished;  // the metadata of chunks that hold nothing new
  options.is_growing = true;
  options.wants_file = [&](const std::string& path) { return !finished.contains(path); };
  session.chunks.latest.clear();
  bool has_run = session.active || session.totals.events != 0;
  for (;;) {
    const uint64_t settled = trace_time() - clock_margin;
    const std::optional<SessionStatus> now = ask_again(session, true);
    const bool is_last = !now || (has_run && !now->active);
    options.end_ns = is_last ? end_ns : std::min(end_ns, settled);
    if (!now && access(session.output.c_str(), F_OK) != 0) return;
    const trace::Trace trace(session.output, options);
    // A chunk that moved while its files were opened may have been missed.
    if (now && newest_chunk(ask_again(session, false)) != newest_chunk(now)) continue;
    show(trace, options);
    if (options.end_ns == end_ns) return;

    // One that was archived before the previous flush ended before this pass's stretch did.
    for (const ChunkInfo& chunk : session.chunks.latest) {
      for (const char* domain : {"ust", "kernel"})
        finished.insert(fmt::format("{}/{}/metadata", chunk.path, domain));
    }
    options.begin_ns = std::max(options.begin_ns, options.end_ns + 1);
    has_run |= now->active;
    session = *now;
    if (!pause_between_passes()) return;
  }
}

}  // namespace tracer::cli
