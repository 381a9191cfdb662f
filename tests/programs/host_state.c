// Has a state-dump callback, which emits host:state with the number of its call. Prints its pid,
// and answers each line on standard input with a number:
//
//   add, remove, pause, resume   the function's result
//   calls                        how many calls have begun
//   hold, release                makes calls wait, and lets them go on
//   release_later                the same after a moment, so that `remove` meets a running call
//   finished                     how many calls have returned
//   once                         makes the next call remove itself and try to pause
//   threads                      1 if the library has any
//   fork                         the child goes on, and answers with its pid
//   pthread_exit                 another thread goes on

#include "host.h"

TRACER_EVENT(host, state, (i32, number), (i32, pid));

static atomic_int calls;
static atomic_int finished;
static atomic_bool is_held;
static atomic_bool is_last;
static int own_file;

static void dump(void* argument) {
  const int number = ++calls;
  REQUIRE(argument == &calls && write(own_file, "x", 1) == 1);
  while (is_held) usleep(1000);
  TRACER_EMIT(host, state, number, getpid());
  if (is_last) {
    tracer_remove_state_dump(dump, argument);
    REQUIRE(tracer_pause_helper() == EDEADLK);
  }
  ++finished;
}

static void* release_later(void* unused) {
  usleep(100000);
  is_held = false;
  return unused;
}

static void* take_commands(void* unused);

static int execute(const char* command) {
  if (strcmp(command, "add") == 0) return tracer_add_state_dump(dump, &calls);
  if (strcmp(command, "pause") == 0) return tracer_pause_helper();
  if (strcmp(command, "resume") == 0) return tracer_resume_helper();
  if (strcmp(command, "calls") == 0) return calls;
  if (strcmp(command, "finished") == 0) return finished;
  if (strcmp(command, "threads") == 0) return !is_only_thread();
  if (strcmp(command, "remove") == 0) {
    tracer_remove_state_dump(dump, &calls);
    return calls - finished;
  }
  if (strcmp(command, "fork") == 0) {
    const pid_t child = fork();
    if (child == 0) return getpid();
    await_child(child);
    _exit(0);
  }
  if (strcmp(command, "pthread_exit") == 0) {
    pthread_detach(start_thread(take_commands));
    pthread_exit(NULL);
  }
  if (strcmp(command, "release_later") == 0) return pthread_detach(start_thread(release_later));
  is_last = strcmp(command, "once") == 0;
  is_held = strcmp(command, "hold") == 0;
  REQUIRE(is_last || is_held || strcmp(command, "release") == 0);
  return 0;
}

static void* take_commands(void* unused) {
  answer(getpid());
  for (char command[32]; scanf("%31s", command) == 1;) answer(execute(command));
  return unused;
}

int main(void) {
  own_file = fileno(tmpfile());
  REQUIRE(tracer_add_state_dump(NULL, NULL) == EINVAL);
  take_commands(NULL);
  return 0;
}
