// Makes system calls in known numbers. Each lseek(100, NUMBER, SEEK_SET) returns its NUMBER, which
// starts at 0 and runs on across commands.
//
//   kernel_workload COMMAND...   runs the commands and ends, as in: kernel_workload seek 100
//   kernel_workload              prints "ready", then answers each command on standard input
//
//   seek N        N such calls
//   sandwich N    likewise, each between the events workload:before and workload:after
//   int80 N       likewise, through the 32-bit entry
//   ticking N     likewise, under a fast timer
//   child N       likewise, in a child, which then sleeps; answers its pid
//   thread N      one workload:thread and N sleeps, in a new thread
//   sleep N       N short sleeps
//   path BYTES    access() of "/xxx...", that long
//   untouched BYTES   likewise, on a page that the process has never touched
//   user ID       takes that user id, and the group id after it
//   outer 0       answers its pid outside any pid namespace
//
// The answer is 0 unless stated.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(workload, before, (i64, number));
TRACER_EVENT(workload, after, (i64, number));
TRACER_EVENT(workload, thread, (i32, vtid), (i32, tid));

enum { seek_file = 100, page_size = 4096 };

static long next_number;

static void require(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "kernel_workload: %s failed\n", what);
  _exit(2);
}

static long seek(long count) {
  for (; count > 0; --count, ++next_number) {
    require(syscall(SYS_lseek, seek_file, next_number, SEEK_SET) == next_number, "lseek");
  }
  return 0;
}

static long sandwich(long count) {
  for (; count > 0; --count) {
    const long number = next_number;
    TRACER_EMIT(workload, before, number);
    seek(1);
    TRACER_EMIT(workload, after, number);
  }
  return 0;
}

static long int80(long count) {
  for (; count > 0; --count, ++next_number) {
    long result = 19;  // lseek there, readv in the 64-bit table
#ifdef __x86_64__
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(seek_file), "c"(next_number), "d"(SEEK_SET)
                     : "r8", "r9", "r10", "r11", "memory");
#endif
    require(result == next_number, "int 0x80");
  }
  return 0;
}

static void on_tick(int number) { (void)number; }

static long ticking(long count) {
  const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
  const struct itimerval fast = {{0, 1000}, {0, 1000}};
  const struct itimerval off = {{0, 0}, {0, 0}};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &fast, NULL);
  seek(count);
  return setitimer(ITIMER_REAL, &off, NULL);
}

static long sleep_often(long count) {
  for (; count > 0; --count) usleep(5000);
  return 0;
}

static long child(long count) {
#ifdef __SANITIZE_ADDRESS__
  const pid_t pid = _Fork();  // fork() would restart the library's thread, which is a second task
#else
  const pid_t pid = fork();
#endif
  if (pid == 0) _exit((int)(seek(count) + sleep_often(10)));
  int status = -1;
  require(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0, "the child");
  next_number += count;
  return pid;
}

// The id that the thread has in the pid namespace of /proc.
static long outer(long unused) {
  (void)unused;
  char link[64] = "";
  require(readlink("/proc/thread-self", link, sizeof link - 1) > 0, "readlink");
  return strtol(strrchr(link, '/') + 1, NULL, 10);
}

static void* run_thread(void* count) {
  TRACER_EMIT(workload, thread, gettid(), (int)outer(0));
  sleep_often(*(long*)count);
  return NULL;
}

static long thread(long count) {
  pthread_t handle;
  require(pthread_create(&handle, NULL, run_thread, &count) == 0, "pthread_create");
  return pthread_join(handle, NULL);
}

static const char* make_path(long length) {
  static char text[page_size];
  require(length > 0 && length < page_size, "making a path");
  memset(text, 0, sizeof text);
  memset(text, 'x', (size_t)length);
  text[0] = '/';
  return text;
}

static long look_up(const char* text) {
  require(access(text, R_OK) != 0, "missing a file");
  return 0;
}

static long path(long length) { return look_up(make_path(length)); }

static long untouched(long length) {
  const int file = memfd_create("path", 0);
  require(write(file, make_path(length), page_size) == page_size, "write");
  const char* page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE, file, 0);
  require(page != MAP_FAILED, "mmap");
  return look_up(page);
}

static long user(long id) {
  require(setgid((gid_t)id + 1) == 0 && setuid((uid_t)id) == 0, "changing user");
  return 0;
}

static long execute(const char* name, const char* argument) {
  static const struct {
    const char* name;
    long (*run)(long);
  } commands[] = {{"seek", seek},         {"sandwich", sandwich}, {"int80", int80},
                  {"ticking", ticking},   {"child", child},       {"thread", thread},
                  {"sleep", sleep_often}, {"path", path},         {"untouched", untouched},
                  {"user", user},         {"outer", outer}};
  for (size_t i = 0; i < sizeof commands / sizeof *commands; ++i) {
    if (strcmp(name, commands[i].name) == 0) return commands[i].run(strtol(argument, NULL, 10));
  }
  require(false, name);
  return -1;
}

// It ends with _exit, because stdio and the sanitizers make calls of their own in exit().
int main(int argc, char** argv) {
  require(dup2(memfd_create("seek", 0), seek_file) == seek_file, "making a file");
  for (int i = 1; i + 1 < argc; i += 2) execute(argv[i], argv[i + 1]);
  if (argc > 1) _exit(0);

  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char name[32];
  char argument[32];
  while (scanf("%31s %31s", name, argument) == 2) printf("%ld\n", execute(name, argument));
  _exit(0);
}
