// Preloaded, it gives a program one data race.

#include <pthread.h>
#include <stddef.h>

static int planted_counter;
static int has_counted;

static void* count(void* unused) {
  ++planted_counter;
  __atomic_store_n(&has_counted, 1, __ATOMIC_RELAXED);
  return unused;
}

// The sanitizer can miss accesses at the same instant. A relaxed flag parts them, but orders
// nothing.
__attribute__((constructor)) static void race(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, count, NULL) != 0) return;
  while (!__atomic_load_n(&has_counted, __ATOMIC_RELAXED)) {
  }
  count(NULL);
  pthread_join(thread, NULL);
}
