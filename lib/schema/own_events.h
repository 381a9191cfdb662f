#pragma once

// What the writer and the readers of the kernel events tracer:* agree on.

#include <array>
#include <cstdint>
#include <string_view>

namespace tracer {

// The field `by` of tracer:wakeup. The first five are the thread that was running.
enum class Waker : uint8_t {
  thread,
  request,   // it sent on a connection that it had made
  response,  // it sent on one that it had accepted
  exit,
  kernel_thread,
  timer,
  network,
  interrupt
};
constexpr std::array<std::string_view, 8> waker_names{
    "thread", "request", "response", "exit", "kernel_thread", "timer", "network", "interrupt"};

// A wait has a tracer:wait_stack if the clock passes a multiple of 2 to this power meanwhile.
constexpr int wait_sample_shift = 21;

// The field `operation` of tracer:async_io.
enum class AsyncOperation : uint8_t { read, write, sync };

}  // namespace tracer
