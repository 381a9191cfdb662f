// Any metadata file is refused with an error, or compiles.

#include "lib/base/error.h"
#include "lib/ctf/read/trace_class.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const tracer::ctf::TraceClass trace({data, size});
    for (const auto& [id, stream] : trace.streams()) {
      for (const auto& [event_id, event] : stream.events) trace.compile(*event);
    }
  } catch (const tracer::Error&) {
    return 0;
  }
  return 0;
}
