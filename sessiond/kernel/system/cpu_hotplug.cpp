#include "sessiond/kernel/system/cpu_hotplug.h"

#include <linux/netlink.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::sessiond::kernel {

// The file holds ranges, as in "0-3,8".
std::vector<uint32_t> online_cpus() {
  std::vector<uint32_t> cpus;
  for (const std::string& range :
       split(read_file("/sys/devices/system/cpu/online").value_or(""), ',')) {
    const uint32_t last = std::stoul(range.substr(range.find('-') + 1));
    for (uint32_t cpu = std::stoul(range); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  if (cpus.empty()) fail("cannot read /sys/devices/system/cpu/online; mount sysfs");
  return cpus;
}

CpuHotplug::CpuHotplug(std::function<void(uint32_t)> on_online)
    : on_online_(std::move(on_online)),
      uevents_(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT)),
      ending_(create_eventfd()) {
  constexpr uint32_t from_kernel = 1;
  const sockaddr_nl address{AF_NETLINK, 0, 0, from_kernel};
  if (!uevents_ ||
      bind(uevents_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    fail_errno("cannot listen for CPUs that come online, which takes a netlink socket");
  thread_ = std::thread([this] { listen(); });
}

CpuHotplug::~CpuHotplug() {
  eventfd_write(ending_.get(), 1);
  thread_.join();
}

void CpuHotplug::listen() {
  constexpr std::string_view online = "online@/devices/system/cpu/cpu";
  pthread_setname_np(pthread_self(), "tracer-hotplug");
  std::array<pollfd, 2> watched{{{ending_.get(), POLLIN, 0}, {uevents_.get(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
    std::array<char, 64> start{};
    if (recv(uevents_.get(), start.data(), start.size() - 1, MSG_DONTWAIT) >= 0) {
      if (std::string_view(start.data()).starts_with(online))
        on_online_(strtoul(&start[online.size()], nullptr, 10));
    } else if (errno == ENOBUFS) {
      for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) on_online_(cpu);
    }
  }
}

}  // namespace tracer::sessiond::kernel
