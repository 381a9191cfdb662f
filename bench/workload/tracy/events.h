#pragma once

// Tracy announces itself on the network, so this must run in a network namespace of its own.

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <common/TracyProtocol.hpp>
#include <thread>
#include <tracy/Tracy.hpp>

// Stands in for its server. Without one no block of its queue is used again, which slows it.
static const bool is_drained = [] {
  ifreq loopback{};
  strcpy(loopback.ifr_name, "lo");
  loopback.ifr_flags = IFF_UP;
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (ioctl(server, SIOCSIFFLAGS, &loopback) != 0) abort();
  const sockaddr_in address{AF_INET, htons(8086), {htonl(INADDR_LOOPBACK)}, {}};
  while (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    usleep(10'000);
  const uint32_t version = tracy::ProtocolVersion;
  char answer = 0;
  if (write(server, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize) < 0 ||
      write(server, &version, sizeof version) < 0 || read(server, &answer, 1) != 1 ||
      answer != tracy::HandshakeWelcome)
    abort();
  std::thread([server] {
    static char block[1 << 20];
    while (read(server, block, sizeof block) > 0) continue;
  }).detach();
  return true;
}();

#define EMIT(event, ...) (void)0
#define SPAN() ZoneScopedN("span")
