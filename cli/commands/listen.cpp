#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/client/client.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/protocol/triggers.h"

namespace tracer::cli {
namespace {

// Waits for more from the daemon. False if nobody reads our output any more.
bool receive_more(int socket, std::string& received) {
  std::array<pollfd, 2> watched{{{socket, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  poll(watched.data(), watched.size(), -1);
  if (watched[1].revents != 0) return false;
  std::array<char, 16 * kibibyte> bytes{};
  const ssize_t size = read(socket, bytes.data(), bytes.size());
  if (size < 0 && errno == EAGAIN) return true;
  if (size <= 0) fail("the session daemon has stopped");
  received.append(bytes.data(), size);
  return true;
}

void print_notifications(int socket, uint64_t count) {
  std::string received;
  while (count != 0 && receive_more(socket, received)) {
    size_t begin = 0;
    for (size_t end = 0; count != 0 && (end = received.find('\n', begin)) != std::string::npos;
         begin = end + 1) {
      const std::string line = received.substr(begin, end - begin);
      if (line.starts_with('{')) {
        static_cast<void>(puts(line.c_str()));
        flush_results();
        --count;
      } else {
        warn(fmt::format("dropped {} here; read faster, or use a --rate-policy",
                         counted(parse_count(line, "the daemon's count"), "line")));
      }
    }
    received.erase(0, begin);
  }
}

int listen_to_triggers(const Arguments& arguments) {
  const uint64_t count =
      arguments.has("count") ? parse_count(arguments.value("count"), "--count") : UINT64_MAX;
  if (count == 0) fail_usage("--count must be 1 or more");
  const command::Listen request{arguments.operands()};
  // The second connection carries only notifications, so the first releases a transient daemon.
  const Client starter = Client::starting_daemon();
  std::optional<Client> subscriber = Client::if_running();
  if (!subscriber) fail("the session daemon has stopped");
  print_notes({"", subscriber->call(request).notes});
  tell(fmt::format("Listening to {}.",
                   request.names.empty() ? "all triggers" : join(request.names, ", ")));
  static_cast<void>(signal(SIGPIPE, SIG_DFL));
  print_notifications(subscriber->socket(), count);
  return 0;
}

Command listen_command() {
  return {
      .name = "listen",
      .summary = "Print the notifications of triggers as JSON lines",
      .usages = {"[NAME]... [--count=COUNT]"},
      .description =
          "Hears the named triggers, or all of yours, also those that are added later. It says on "
          "standard error when it is subscribed. A listener that reads slowly delays nothing: it "
          "misses lines, and is told how many.",
      .options = {{"count", 'n', "COUNT", "Exit after this many lines"},
                  {"json", 0, "", "Accepted; the lines are always JSON"}},
      .examples = {{"Wait until a trigger fires", "tracer listen slow-order --count=1"}},
      .run = listen_to_triggers,
  };
}

const Listing listen_listing(Topic::triggers, 4, listen_command);

}  // namespace
}  // namespace tracer::cli
