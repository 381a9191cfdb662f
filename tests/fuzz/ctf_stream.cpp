// The input is a metadata file, a NUL, and a stream file. Whatever is read is printed, too.

#include "lib/base/error.h"
#include "lib/ctf/read/event_decoder.h"
#include "lib/ctf/read/file_cursor.h"
#include "lib/output/events/value_text.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  namespace ctf = tracer::ctf;
  const std::string_view input(data, size);
  const size_t divide = std::min(input.find('\0'), size);
  std::optional<ctf::TraceClass> trace;
  try {
    trace.emplace(input.substr(0, divide));
  } catch (const tracer::Error&) {
    return 0;
  }
  const std::string_view given = input.substr(std::min(divide + 1, size));
  std::vector<char> padded(given.size() + ctf::read_slack);
  given.copy(padded.data(), given.size());
  const std::string_view stream(padded.data(), given.size());
  const ctf::ReadOptions options{.begin_ns = size % 2 == 0 ? 0U : 5U};
  ctf::FileCursor cursor(*trace, stream, options, {}, [](auto...) {}, {});

  ctf::EventDecoder decoder;
  tracer::output::TextBuffer out;
  ctf::Record record;
  for (size_t values = 0; values < 10'000 && cursor.read(&record, 1) == 1; ++values) {
    if (record.type == nullptr) continue;
    const ctf::Contents contents = decoder.decode(record);
    values += contents.fields.last - contents.contexts.first;
    tracer::output::JsonWriter json(out);
    json.object([&] { write_members(json, contents.contexts); });
    for (const ctf::Value& field : contents.fields) append_readable(out, field);
    out.clear();
  }
  return 0;
}
