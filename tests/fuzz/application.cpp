// What the session daemon makes of an application's bytes does not depend on how they are cut, and
// is safe to write into a trace.

#include "sessiond/apps/application.h"

#include <array>

#include "tests/fuzz/metadata_check.h"

namespace tracer::test {
namespace {

using sessiond::Application;

// Whether the daemon keeps the connection.
bool feed(Application& application, const Fd& socket, sessiond::SchemaStore& schemas,
          std::string_view bytes, size_t piece_size) {
  for (size_t at = 0; at < bytes.size(); at += piece_size) {
    const std::string_view piece = bytes.substr(at, piece_size);
    require(send(socket.get(), piece.data(), piece.size(), 0) == std::ssize(piece), "it is sent");
    if (!application.receive(schemas)) return false;
  }
  return true;
}

std::vector<std::string> outcome(std::string_view bytes, size_t piece_size) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket");
  const Fd socket(ends[0]);
  sessiond::SchemaStore schemas;
  Application application(Fd{ends[1]}, 1);
  const bool is_kept = feed(application, socket, schemas, bytes, piece_size);
  application.follow({});
  if (application.wants_sync()) application.answer_sync();
  application.flush();

  std::vector<std::string> texts{is_kept ? "kept" : "dropped", application.name,
                                 application.executable};
  for (const auto& library : application.libraries) {
    texts.insert(texts.end(), {library.build_id, library.path});
  }
  for (const Schema* event : application.events) {
    if (event != nullptr) check_metadata(*event);
    texts.push_back(event != nullptr ? event->name : "");
  }
  texts.insert(texts.end(), application.problems.begin(), application.problems.end());
  for (const std::string& text : texts) {
    require(text.find('\0') == std::string::npos, "no text would end early in a record");
  }
  return texts;
}

}  // namespace
}  // namespace tracer::test

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using tracer::test::outcome;
  tracer::test::require(outcome({data, size}, 4096) == outcome({data, size}, 1 + size / 7 % 4096),
                        "the cuts make no difference");
  return 0;
}
