// storm THREADS EVENTS: threads that change CPU and take signals while they emit. Each event
// carries the clock as read just before it. Prints how many were emitted.

#include <sched.h>
#include <tracer/tracepoint.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "../../lib/base/time.h"

TRACER_EVENT(storm, plain, (u64, number), (u64, before));
TRACER_EVENT(storm, text, (u64, number), (u64, before), (string, text));

namespace {

std::atomic<uint64_t> next_number;

void emit(int /*signal*/ = 0) {
  const uint64_t number = next_number++;
  if (number % 2 == 0) {
    TRACER_EMIT(storm, plain, number, tracer::monotonic_ns());
  } else {
    TRACER_EMIT(storm, text, number, tracer::monotonic_ns(),
                &"abcdefghijklmnopqrstuvwxyz"[number % 26]);
  }
}

void move_on(const cpu_set_t& allowed) {
  int cpu = sched_getcpu();
  do {
    cpu = (cpu + 1) % CPU_SETSIZE;
  } while (!CPU_ISSET(cpu, &allowed));
  cpu_set_t next;
  CPU_ZERO(&next);
  CPU_SET(cpu, &next);
  sched_setaffinity(0, sizeof next, &next);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const uint64_t events = std::stoull(arguments[2]);
  std::atomic<int> running = std::stoi(arguments[1]);
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  (void)signal(SIGUSR1, emit);
  std::vector<std::thread> threads(running);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (uint64_t index = 0; index < events; ++index) {
        if (index % 1000 == 999) move_on(allowed);
        // Pauses on both sides of the compact timestamp's wrap.
        if (index % 2000 == 0) tracer::sleep_ns(index / 2000 % 8 * 300 * tracer::microsecond);
        emit();
      }
      --running;
    });
  }
  while (running != 0) {
    for (std::thread& thread : threads) pthread_kill(thread.native_handle(), SIGUSR1);
    tracer::sleep_ns(50 * tracer::microsecond);
  }
  for (std::thread& thread : threads) thread.join();
  printf("%s\n", std::to_string(next_number).c_str());
}
