// Events that are interrupted, and events that interrupt.

#include "host.h"

// The header above comes first, for its feature macro.
#include <malloc.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

TRACER_EVENT(trap, text, (string, text));

enum { page_size = 4096 };

static char* closed_page;
static sem_t has_faulted;
static sem_t may_go_on;
static sigjmp_buf escape;
static atomic_int last_number;
static atomic_int interrupted_events;
static atomic_bool is_in_event;

// Raises SIGSEGV inside the library.
static void* emit_closed_page(void* unused) {
  closed_page = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(TRACER_ENABLED(trap, text));
  TRACER_EMIT(trap, text, closed_page);
  return unused;
}

static void wait_then_open_page(__attribute__((unused)) int number) {
  sem_post(&has_faulted);
  sem_wait(&may_go_on);
  mprotect(closed_page, page_size, PROT_READ);
}

static void serve_in_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    step(2);
    serve();
    _exit(0);
  }
  await_child(child);
}

static void fork_in_mid_event(void) {
  sem_init(&has_faulted, 0, 0);
  sem_init(&may_go_on, 0, 0);
  on_signal(SIGSEGV, wait_then_open_page);
  step(1);
  const pthread_t thread = start_thread(emit_closed_page);
  sem_wait(&has_faulted);
  serve_in_child();
  sem_post(&may_go_on);
  pthread_join(thread, NULL);
  step(9);
}

static void jump_out(__attribute__((unused)) int number) { siglongjmp(escape, 1); }

static void abandon_event(void) {
  on_signal(SIGSEGV, jump_out);
  if (sigsetjmp(escape, 1) == 0) {
    emit_closed_page(NULL);
    REQUIRE(false);
  }
  step(1);
  serve();
  const pid_t child = fork();
  if (child == 0) {
    step(8);
    _exit(0);
  }
  await_child(child);
  step(9);
}

static void step_in_handler(__attribute__((unused)) int number) {
  interrupted_events += is_in_event;
  step(++last_number);
}

static ssize_t raise_once(__attribute__((unused)) void* cookie,
                          __attribute__((unused)) const char* text, size_t size) {
  if (last_number == 0) raise(SIGUSR1);
  return (ssize_t)size;
}

static void* hold_allocator(void* unused) {
  malloc_stats();  // writes to stderr while it has the arena's lock
  return unused;
}

// With MALLOC_ARENA_MAX=1, an allocation in the handler would never return.
static void interrupt_allocator(void) {
  FILE* const usual = stderr;
  stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = raise_once});
  setvbuf(stderr, NULL, _IONBF, 0);
  on_signal(SIGUSR1, step_in_handler);
  pthread_join(start_thread(hold_allocator), NULL);
  stderr = usual;
}

// Prints the number of events.
static void take_signals_at_10_khz(void) {
  on_signal(SIGALRM, step_in_handler);
  REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
  const pid_t pid = getpid();
  while (interrupted_events < 200 && last_number < 50000) {
    const int number = ++last_number;
    errno = EDOM;
    is_in_event = true;
    TRACER_EMIT(host, step, number, pid);
    is_in_event = false;
    REQUIRE(errno == EDOM);
  }
  on_signal(SIGALRM, SIG_IGN);
  REQUIRE(interrupted_events > 0);
  answer(last_number);
}

static void* emit_while_cancelled(void* unused) {
  pthread_cancel(pthread_self());
  while (last_number < 2000) {
    errno = EDOM;
    step(++last_number);
    REQUIRE(errno == EDOM);
  }
  return unused;
}

static void do_nothing(__attribute__((unused)) int number) {}

// For a ring that blocks. The signals interrupt the waits.
static void wait_under_signals(void) {
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  on_signal(SIGALRM, do_nothing);
  const pthread_t thread = start_thread(emit_while_cancelled);
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
  void* result = NULL;
  REQUIRE(pthread_join(thread, &result) == 0 && result != PTHREAD_CANCELED);
}

int main(__attribute__((unused)) int count, char** words) {
  static const Scenario scenarios[] = {
      {"fork", fork_in_mid_event},     {"siglongjmp", abandon_event},
      {"malloc", interrupt_allocator}, {"10kHz", take_signals_at_10_khz},
      {"blocked", wait_under_signals}, {NULL, NULL}};
  return play(scenarios, words[1]);
}
