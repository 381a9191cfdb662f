// A program that decides for itself which of its system calls are worth keeping:
//
//   filter='$duration > $var.slow'
//   sudo tracer record --syscall '*' --filter "$filter" --set slow=1s --allow-set -- ./slow_calls
//
// Of its naps, the trace holds only the one that outlasted the budget of its phase.

#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <tracer/tracepoint.h>

static void nap(int milliseconds) { poll(NULL, 0, milliseconds); }

static void run_phase(const char* name, int64_t budget_ms, int longest_nap_ms) {
  printf("%s: keeping calls that take over %lld ms\n", name, (long long)budget_ms);
  TRACER_SET(slow, budget_ms * 1000000);  // a plain store, which the kernel's filter reads
  for (int round = 0; round < 20; ++round) nap(0);
  nap(longest_nap_ms);
}

int main(void) {
  run_phase("warming up", 10000, 300);
  run_phase("serving", 100, 200);
  return 0;
}
