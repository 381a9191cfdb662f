// Has a worker thread of io_uring's read the program's own file. Exits with 77 without io_uring.

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  static char bytes[4096];
  struct io_uring_params setup = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &setup);
  if (ring < 0) return 77;
  char* queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  struct io_uring_sqe* request =
      mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = open("/proc/self/exe", O_RDONLY),
                                   .addr = (unsigned long)bytes,
                                   .len = sizeof bytes};
  __atomic_store_n((unsigned*)(void*)(queues + setup.sq_off.tail), 1, __ATOMIC_RELEASE);
  syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
  return bytes[1] == 'E' ? 0 : 1;
}
