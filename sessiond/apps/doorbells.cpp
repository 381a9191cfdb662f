#include "sessiond/apps/doorbells.h"

#include <filesystem>
#include <set>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"

namespace tracer::sessiond {
namespace {

std::set<uint64_t> instance_keys;

}  // namespace

void set_doorbell_instance(const std::string& run_folder) {
  const char* home = secure_getenv(rendezvous::home_variable);
  if (home == nullptr || *home == '\0') {
    instance_keys = {rendezvous::default_instance_key};
  } else {
    instance_keys = {rendezvous::instance_key(run_folder),
                     rendezvous::instance_key(std::filesystem::canonical(run_folder).native())};
  }
}

bool Doorbell::is_ours() const { return same_instance && (geteuid() == 0 || uid == geteuid()); }

bool Doorbell::ring() const {
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return sendto(socket.get(), "", 1, 0, reinterpret_cast<sockaddr*>(&address),
                offsetof(sockaddr_un, sun_path) + 1 + length) == 1;
}

std::vector<Doorbell> find_doorbells() {
  std::vector<Doorbell> found;
  for (const std::string& line : split(read_file("/proc/net/unix").value_or(""), '\n')) {
    const size_t at = line.find(" @");
    unsigned long long key = 0;
    unsigned long long unique = 0;
    uint32_t uid = 0;
    // NOLINTNEXTLINE(cert-err34-c)
    if (at != std::string::npos &&
        sscanf(&line[at + 2], rendezvous::doorbell_format, &key, &uid, &unique) == 3) {
      found.push_back({line.substr(at + 2), instance_keys.contains(key), uid});
    }
  }
  return found;
}

}  // namespace tracer::sessiond
