// Emits identity:self from the main thread and from a second one. Its fields are what each context
// should hold, found without the library.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(identity, self, (i32, vpid), (i32, vtid), (u32, vuid), (u32, vgid), (u64, pthread_id),
             (u64, pid_ns), (u64, mnt_ns), (u64, cgroup_ns), (u64, function));

static uint64_t inode_of(const char* path) {
  struct stat status;
  if (stat(path, &status) != 0) abort();
  return status.st_ino;
}

__attribute__((noinline)) static void* describe_self(void* unused) {
  TRACER_EMIT(identity, self, getpid(), gettid(), getuid(), getgid(), (uint64_t)pthread_self(),
              inode_of("/proc/self/ns/pid"), inode_of("/proc/self/ns/mnt"),
              inode_of("/proc/self/ns/cgroup"), (uintptr_t)describe_self);
  return unused;
}

int main(void) {
  describe_self(NULL);
  pthread_t thread = 0;
  return pthread_create(&thread, NULL, describe_self, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
