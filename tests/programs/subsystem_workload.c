// Gives one part of the kernel known work, and prints a number that identifies it.
//
//   family        a child "planted" at nice 5 sleeps, stops and runs `true`; prints its pid
//   migrate       moves from one CPU to another; prints 1000 * from + to, or -1 with only one CPU
//   inherit       holds a lock that a real-time thread of priority 10 waits for; prints its own id
//   timer         sleeps until a set time; prints that time
//   faults        writes to a fresh page and has the kernel write to the next; prints its address
//   datagram      sends itself 100 bytes over the loopback device; prints that count
//   cached FILE   writes and drops pages 300 and 301; prints the inode
//   direct FILE   writes 8 KiB at 1 MiB, past the page cache; prints its own id

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { page_size = 4096, billion = 1000000000 };

static _Alignas(page_size) char pages[2 * page_size];
static const char* file_name;

static void require(bool condition, const char* what) {
  if (condition) return;
  perror(what);
  _exit(2);
}

static long voluntary_switches(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// A child reports its stop before it leaves the CPU. Reading this file waits for that too.
static void wait_until_switched_out(pid_t child) {
  char text[256];
  snprintf(text, sizeof text, "/proc/%d/syscall", child);
  require(read(open(text, O_RDONLY), text, sizeof text) > 0, "reading the child's state");
}

static long family(void) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_NAME, "planted");
    require(setpriority(PRIO_PROCESS, 0, 5) == 0, "setpriority");
    // On a busy machine a sleep can be over before it began.
    for (const long before = voluntary_switches(); voluntary_switches() < before + 3;)
      usleep(20000);
    raise(SIGSTOP);
    execl("/bin/true", "true", NULL);
    _exit(2);
  }
  int status = -1;
  require(waitpid(child, &status, WUNTRACED) == child, "waitpid");
  wait_until_switched_out(child);
  kill(child, SIGCONT);
  require(waitpid(child, &status, 0) == child && status == 0, "the child");
  return child;
}

static bool move_to(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

static long migrate(void) {
  const int from = sched_getcpu();
  require(move_to(from), "sched_setaffinity");
  for (int to = 0; to < 1000; ++to) {
    if (to != from && move_to(to)) return 1000L * from + to;
  }
  return -1;
}

static void* wait_for(void* lock) {
  const struct sched_param urgent = {.sched_priority = 10};
  require(sched_setscheduler(0, SCHED_FIFO, &urgent) == 0, "sched_setscheduler");
  pthread_mutex_lock(lock);
  pthread_mutex_unlock(lock);
  return NULL;
}

static bool is_boosted(void) {
  FILE* status = fopen("/proc/thread-self/stat", "r");
  require(status != NULL, "fopen");
  char word[32] = "";
  for (int column = 1; column <= 18; ++column) require(fscanf(status, "%31s", word) == 1, "fscanf");
  fclose(status);
  return word[0] == '-';
}

static long inherit(void) {
  pthread_mutexattr_t attributes;
  pthread_mutex_t lock;
  pthread_t waiter;
  require(setpriority(PRIO_PROCESS, 0, 5) == 0, "setpriority");
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&lock, &attributes);
  pthread_mutex_lock(&lock);
  require(pthread_create(&waiter, NULL, wait_for, &lock) == 0, "pthread_create");
  while (!is_boosted()) usleep(1000);
  pthread_mutex_unlock(&lock);
  pthread_join(waiter, NULL);
  return getpid();
}

static long timer(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const long end = time.tv_sec * billion + time.tv_nsec + billion / 4;
  time = (struct timespec){end / billion, end % billion};
  prctl(PR_SET_TIMERSLACK, 1234);
  require(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == 0, "clock_nanosleep");
  return end;
}

static long faults(void) {
  char* fresh = mmap(NULL, sizeof pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  require(fresh != MAP_FAILED, "mmap");
  *(volatile char*)fresh = 1;
  require(read(open("/dev/zero", O_RDONLY), fresh + page_size, 1) == 1, "read");
  return (long)fresh;
}

static long datagram(void) {
  const int endpoint = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* address = (struct sockaddr*)&self;
  socklen_t size = sizeof self;
  require(bind(endpoint, address, size) == 0 && getsockname(endpoint, address, &size) == 0, "bind");
  require(sendto(endpoint, pages, 100, 0, address, size) == 100, "sendto");
  return recv(endpoint, pages, sizeof pages, 0);
}

static long cached(void) {
  const int file = open(file_name, O_RDWR | O_CREAT, 0600);
  for (long page = 300; page <= 301; ++page) {
    require(pwrite(file, pages, page_size, page * page_size) == page_size, "pwrite");
  }
  struct stat status;
  require(fstat(file, &status) == 0 && fsync(file) == 0, "fsync");
  // Truncating fails on a disk, whose pages go when it is closed.
  require(ftruncate(file, 0) == 0 || close(file) == 0, "close");
  return (long)status.st_ino;
}

static long direct(void) {
  const int file = open(file_name, O_RDWR | O_CREAT | O_DIRECT, 0600);
  require(pwrite(file, pages, sizeof pages, 1 << 20) == sizeof pages, "pwrite");
  return getpid();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    long (*run)(void);
  } commands[] = {{"family", family}, {"migrate", migrate},   {"inherit", inherit},
                  {"timer", timer},   {"datagram", datagram}, {"faults", faults},
                  {"cached", cached}, {"direct", direct}};
  file_name = argv[argc - 1];
  for (size_t i = 0; argc > 1 && i < sizeof commands / sizeof *commands; ++i) {
    if (strcmp(argv[1], commands[i].name) == 0) return printf("%ld\n", commands[i].run()) < 0;
  }
  return 2;
}
