// A 32-bit program without libc. In the 64-bit table its calls are writev, readv and write.

  .globl _start
_start:
  mov $20, %eax  // getpid()
  int $0x80

  mov $19, %eax  // lseek(999, 7, SEEK_CUR)
  mov $999, %ebx
  mov $7, %ecx
  mov $1, %edx
  int $0x80

  mov $1, %eax  // exit(0)
  xor %ebx, %ebx
  int $0x80

  .section .note.GNU-stack, "", @progbits
