#include "sessiond/kernel/state/connections.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/stat.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include <cstring>
#include <future>
#include <map>
#include <set>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "sessiond/kernel/catalog/own_events.h"
#include "sessiond/kernel/system/proc_task.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr int close_wait_state = 8;
constexpr int listen_state = 10;

struct Socket {
  inet_diag_msg header;
  tcp_info counters;
};

// The namespace is a thread's, and a socket keeps the one that it was made in.
Fd open_diagnostics(const std::string& network_namespace) {
  return std::async(std::launch::async,
                    [&] {
                      const Fd target(open(network_namespace.c_str(), O_RDONLY | O_CLOEXEC));
                      setns(target.get(),
                            CLONE_NEWNET);  // without the right, its sockets are not found
                      return Fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
                    })
      .get();
}

Socket decode(std::string_view message) {
  Socket socket{load_unaligned<inet_diag_msg>(message.data()), {}};
  for (size_t at = sizeof socket.header; at + sizeof(rtattr) <= message.size();) {
    const auto attribute = load_unaligned<rtattr>(&message[at]);
    if (attribute.rta_len < sizeof attribute) break;
    if (attribute.rta_type == INET_DIAG_INFO) {
      message.substr(at + sizeof attribute, attribute.rta_len - sizeof attribute)
          .copy(reinterpret_cast<char*>(&socket.counters), sizeof socket.counters);
    }
    at += RTA_ALIGN(attribute.rta_len);
  }
  return socket;
}

void list_sockets(const Fd& diagnostics, uint8_t family, std::vector<Socket>& sockets) {
  constexpr uint32_t time_wait_state = 6;
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
            {family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1), 0, ~(1U << time_wait_state), {}}};
  if (send(diagnostics.get(), &request, sizeof request, 0) < 0) return;
  std::string buffer(65536, '\0');
  for (ssize_t size = 0; (size = recv(diagnostics.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto header = load_unaligned<nlmsghdr>(&buffer[at]);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      sockets.push_back(decode({&buffer[at + NLMSG_HDRLEN], header.nlmsg_len - NLMSG_HDRLEN}));
      at += NLMSG_ALIGN(header.nlmsg_len);
    }
  }
}

StateEvent describe(const Socket& socket, int32_t pid, bool is_accepted) {
  static const Schema schema{"tracer_state:connection", connection_fields()};
  const auto& [header, counters] = socket;
  const bool is_v4 = header.idiag_family == AF_INET;
  const auto v6 = [&](const uint32_t* address) {
    return is_v4 ? in6_addr{} : load_unaligned<in6_addr>(address);
  };
  const uint64_t sent =
      counters.tcpi_bytes_sent - counters.tcpi_bytes_retrans + counters.tcpi_notsent_bytes;
  const uint64_t received =
      counters.tcpi_bytes_received - (header.idiag_state == close_wait_state ? 1 : 0);
  return make_state_event(
      schema, uint16_t{header.idiag_family}, uint16_t{ntohs(header.id.idiag_sport)},
      uint16_t{ntohs(header.id.idiag_dport)}, is_v4 ? header.id.idiag_src[0] : 0U,
      is_v4 ? header.id.idiag_dst[0] : 0U, v6(header.id.idiag_src), v6(header.id.idiag_dst), pid,
      0U, is_accepted, sent, received, counters.tcpi_data_segs_out, counters.tcpi_data_segs_in,
      counters.tcpi_total_retrans, counters.tcpi_rtt);
}

}  // namespace

std::vector<StateEvent> dump_connections(const Follows& follows) {
  constexpr std::string_view prefix = "socket:[";
  std::map<uint64_t, int32_t> owners;          // by inode; of those that share one, the latest
  std::map<uint64_t, std::string> namespaces;  // by inode
  for (const int32_t pid : numbered_entries("/proc")) {
    const std::string folder = fmt::format("/proc/{}", pid);
    struct stat status {};
    if (!is_followed(pid, follows) || stat((folder + "/ns/net").c_str(), &status) != 0) continue;
    for (const OpenFile& file : read_open_files(folder)) {
      if (!file.path.starts_with(prefix)) continue;
      owners[strtoull(&file.path[prefix.size()], nullptr, 10)] = pid;
      namespaces[status.st_ino] = folder + "/ns/net";
    }
  }
  std::vector<StateEvent> events;
  for (const auto& [inode, path] : namespaces) {
    std::vector<Socket> sockets;
    const Fd diagnostics = open_diagnostics(path);
    for (const uint8_t family : {AF_INET, AF_INET6}) list_sockets(diagnostics, family, sockets);
    std::set<uint16_t> listened_ports;
    for (const Socket& socket : sockets) {
      if (socket.header.idiag_state == listen_state)
        listened_ports.insert(socket.header.id.idiag_sport);
    }
    for (const Socket& socket : sockets) {
      const auto owner = owners.extract(socket.header.idiag_inode);
      if (!owner || socket.header.id.idiag_dport == 0) continue;
      events.push_back(
          describe(socket, owner.mapped(), listened_ports.contains(socket.header.id.idiag_sport)));
    }
  }
  return events;
}

}  // namespace tracer::sessiond::kernel
