#include "bench/driver/recording.h"

#include <filesystem>
#include <sstream>

#include "lib/base/error.h"

namespace tracer::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* channel = "bench";

}  // namespace

Workload::Workload(const Environment& environment, std::string_view name)
    : Workload(environment.command({environment.workload(name)})) {}

Workload::Workload(Command command) : process_(std::move(command)) { process_.read_line(); }

Burst Workload::run(std::string_view command, uint64_t amount, uint64_t parameter) {
  std::istringstream answer(process_.ask(fmt::format("{} {} {}", command, amount, parameter)));
  Burst burst;
  if (!(answer >> burst.events >> burst.elapsed_ns >> burst.cpu_ns >> burst.page_faults)) {
    fail("the workload answered: {}", answer.str());
  }
  emitted_ += burst.events;
  return burst;
}

Session::Session(const Contender& contender, const std::vector<std::string>& contexts,
                 const std::string& filter)
    : contender_(contender), folder_(contender.environment().path(contender.name() + "-trace")) {
  contender.control({"create", "bench", "-o", folder_});
  contender.control(
      {"enable-channel", "-u", "--discard", "--subbuf-size", "4M", "--num-subbuf", "4", channel});
  for (const std::string& context : contexts) {
    contender.control({"add-context", "-u", "-c", channel, "-t", context});
  }
  Arguments enable{"enable-event", "-u", "-c", channel, "bench:*"};
  if (!filter.empty()) enable.push_back("--filter=" + filter);
  contender.control(enable);
  contender.control({"start"});
}

Session::~Session() {
  try {
    contender_.control({"destroy"});
    fs::remove_all(folder_);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

uint64_t Session::stream_bytes() const {
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder_)) {
    if (file.path().filename().string().starts_with(channel) && !file.path().has_extension()) {
      bytes += file.file_size();
    }
  }
  return bytes;
}

void Session::wait_for_consumer() const {
  uint64_t before = 0;
  do {
    before = stream_bytes();
    sleep_ns(15 * millisecond);
  } while (stream_bytes() != before);
}

bool Session::stop(uint64_t emitted) const {
  constexpr uint64_t min_payload = sizeof(uint32_t) + sizeof(int64_t);
  contender_.control({"stop"});
  if (contender_.lost_events() != 0) return false;
  if (stream_bytes() < emitted * min_payload) {
    fail("{} reports no loss, but wrote only {} bytes for {} events", contender_.name(),
         stream_bytes(), emitted);
  }
  return true;
}

void Session::stop_without_loss(uint64_t emitted) const {
  if (!stop(emitted)) {
    throw EventsLost(fmt::format("{} lost {} of {} events; run again on a quieter machine",
                                 contender_.name(), contender_.lost_events(), emitted));
  }
}

Recording::Recording(const Contender& contender, const std::vector<std::string>& contexts,
                     uint64_t threads)
    : session(contender, contexts), workload(contender.environment(), contender.name()) {
  for (int i = 0; i < 6; ++i) burst("integers", threads);
}

Burst Recording::burst(std::string_view command, uint64_t threads) {
  const Burst result = workload.run(command, burst_events, threads);
  session.wait_for_consumer();
  return result;
}

}  // namespace tracer::bench
