// The ways in which a process begins, changes and ends.

#include "host.h"

// The header above comes first, for its feature macro.
#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

TRACER_EVENT(noise, tick, (string, text));

static char** arguments;
static atomic_bool is_done;

static void emit_given(void) { step(atoi(arguments[2])); }

static void fork_once(void) {
  step(1);
  const pid_t child = fork();
  if (child == 0) {
    step(2);
    serve();
    _exit(0);
  }
  await_child(child);
  step(9);
}

static void daemonize(void) {
  REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  step(1);
  const pid_t child = fork();
  if (child == 0) {
    REQUIRE(daemon(0, 1) == 0);
    step(2);
    serve();
    _exit(0);
  }
  await_child(child);
  int status = -1;
  REQUIRE(wait(&status) > 0 && status == 0);
  step(9);
}

static void* make_noise(void* unused) {
  while (!is_done) TRACER_EMIT(noise, tick, "while another thread forks");
  return unused;
}

static void fork_often(void) {
  REQUIRE(TRACER_ENABLED(noise, tick));
  const pthread_t thread = start_thread(make_noise);
  for (int number = 1; number <= 50; ++number) {
    const pid_t child = fork();
    if (child == 0) {
      step(number);
      _exit(0);
    }
    await_child(child);
  }
  is_done = true;
  pthread_join(thread, NULL);
}

static void execute(void) {
  char* line[] = {arguments[0], "emit", "2", NULL};
  step(1);
  pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) {
    execv(line[0], line);
    _exit(1);
  }
  await_child(child);
  line[2] = "3";
  REQUIRE(posix_spawn(&child, line[0], NULL, NULL, line, environ) == 0);
  await_child(child);
  line[2] = "4";
  if ((child = fork()) == 0) REQUIRE(execv(line[0], line) == 0);
  await_child(child);
  step(5);
  line[2] = "6";
  REQUIRE(execv(line[0], line) == 0);
}

// Takes every descriptor that it may have, up to 64.
static void own_all_descriptors(void) {
  step(1);
  REQUIRE(syscall(SYS_close_range, 3, ~0U, 0) == 0);
  int end = 3;
  for (int fd; end < 64 && (fd = open(".", O_TMPFILE | O_RDWR, 0600)) >= 0; ++end) {
    REQUIRE(fd == end && write(fd, &fd, sizeof fd) == sizeof fd);
  }
  REQUIRE(end >= 32);
  step(2);
  serve();
  for (int fd = 3; fd < end; ++fd) {
    int content[2] = {0};
    REQUIRE(lseek(fd, 0, SEEK_CUR) == sizeof fd);
    REQUIRE(pread(fd, content, sizeof content, 0) == sizeof fd && content[0] == fd);
    close(fd);
  }
  for (int fd = end; fd < 1024; ++fd) REQUIRE(fcntl(fd, F_GETFD) < 0);
}

static void end_by_exit(void) {
  step(1);
  _exit(7);
}

static void end_by_abort(void) {
  REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
  step(1);
  abort();
}

static void end_by_kill(void) {
  step(1);
  raise(SIGKILL);
}

static void drop_root(void) {
  step(1);
  const pid_t worker = fork();
  if (worker == 0) {
    REQUIRE(setgid(65534) == 0 && setuid(65534) == 0);
    serve();
    _exit(0);
  }
  await_child(worker);
  step(9);
}

static void say_goodbye(void) {
  step(9);
  fputs("flushed by exit", stdout);
}

static void* outlive_main(void* unused) {
  // ASan refuses a join of the main thread. This link is gone once that has ended.
  for (char ignored = 0; readlink("/proc/self/exe", &ignored, 1) >= 0;) usleep(1000);
  step(2);
  serve();
  return unused;
}

static void leave_main(void) {
  step(1);
  atexit(say_goodbye);
  start_thread(outlive_main);
  pthread_exit(NULL);
}

static void pause_often(void) {
  REQUIRE(tracer_resume_helper() == EINVAL);
  for (int number = 1; number <= 100; ++number) {
    REQUIRE(!is_only_thread());
    errno = EDOM;
    REQUIRE(tracer_pause_helper() == 0 && errno == EDOM && is_only_thread());
    REQUIRE(tracer_pause_helper() == 0 && tracer_resume_helper() == 0 && is_only_thread());
    step(number);
    REQUIRE(tracer_resume_helper() == 0 && errno == EDOM);
  }
  serve();
}

static void pause_for_a_line(void) {
  REQUIRE(tracer_pause_helper() == 0);
  answer(0);
  REQUIRE(getchar() == '\n' && tracer_resume_helper() == 0);
  serve();
}

static void write_file(const char* path, const char* text) {
  const int fd = open(path, O_WRONLY);
  REQUIRE(write(fd, text, strlen(text)) > 0 && close(fd) == 0);
}

static void enter_user_namespace(void) {
  char map[32];
  snprintf(map, sizeof map, "1234 %u 1", geteuid());
  step(1);
  REQUIRE(unshare(CLONE_NEWUSER) != 0 && errno == EINVAL);
  REQUIRE(tracer_pause_helper() == 0 && unshare(CLONE_NEWUSER) == 0);
  write_file("/proc/self/uid_map", map);
  step(2);
  REQUIRE(tracer_resume_helper() == 0);
  step(3);
  serve();
}

// Only children are in these namespaces, and the parent can start no more threads.
static void fork_into_namespaces(void) {
  step(1);
  REQUIRE(tracer_pause_helper() == 0 && unshare(CLONE_NEWPID | CLONE_NEWTIME) == 0);
  write_file("/proc/self/timens_offsets", "monotonic 86400 0");
  REQUIRE(tracer_resume_helper() == EINVAL);
  const pid_t child = fork();
  if (child == 0) {
    REQUIRE(is_only_thread());
    step(2);
    REQUIRE(tracer_resume_helper() == 0);
    serve();
    _exit(0);
  }
  await_child(child);
  step(9);
  _exit(0);  // a leak checker could not start either
}

int main(__attribute__((unused)) int count, char** words) {
  static const Scenario scenarios[] = {{"serve", serve},
                                       {"emit", emit_given},
                                       {"fork", fork_once},
                                       {"daemon", daemonize},
                                       {"fork_often", fork_often},
                                       {"exec", execute},
                                       {"descriptors", own_all_descriptors},
                                       {"_exit", end_by_exit},
                                       {"abort", end_by_abort},
                                       {"kill", end_by_kill},
                                       {"drop_root", drop_root},
                                       {"pthread_exit", leave_main},
                                       {"pause_often", pause_often},
                                       {"pause", pause_for_a_line},
                                       {"user_namespace", enter_user_namespace},
                                       {"child_namespaces", fork_into_namespaces},
                                       {NULL, NULL}};
  arguments = words;
  return play(scenarios, words[1]);
}
