// Runs one kernel under QEMU with no C library. It reads both inputs, then writes the number of packets that
// `run` executed and the output. Each array takes kBytes.

#include <stddef.h>
#include <stdint.h>

enum { kBytes = 1 << 17, kRead = 63, kWrite = 64, kExit = 94 };

// A contestant defines these. What `prepare` does is not counted.
void prepare(const void* second);
void run(const void* first, const void* second, void* output);

static uint8_t arrays[3][kBytes] __attribute__((aligned(128)));

static void systemCall(int number, int first, const void* memory, int bytes) {
  register int r6 __asm__("r6") = number;
  register int r0 __asm__("r0") = first;
  register const void* r1 __asm__("r1") = memory;
  register int r2 __asm__("r2") = bytes;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2) : "memory");
}

// `r0 = c20`, where QEMU counts packets.
static uint32_t packets(void) {
  uint32_t count;
  __asm__ volatile(".word 0x6a14c000\n%0 = r0" : "=r"(count) : : "r0", "memory");
  return count;
}

void _start(void) {
  systemCall(kRead, 0, arrays, 2 * kBytes);
  prepare(arrays[1]);
  const uint32_t before = packets();
  run(arrays[0], arrays[1], arrays[2]);
  const uint32_t count = packets() - before;
  systemCall(kWrite, 1, &count, sizeof count);
  systemCall(kWrite, 1, arrays[2], kBytes);
  systemCall(kExit, 0, NULL, 0);
}
