// The kernels beside this file as plain C. Built with -DKERNEL=name, it writes that kernel's packet count to
// standard output as one 32-bit word.

#include <stdint.h>

#define FOR(i, n) for (int i = 0; i < (n); ++i)
#define ALIGNED __attribute__((aligned(128)))

uint8_t a[1 << 17] ALIGNED, b[1 << 17] ALIGNED, padded[1 << 17] ALIGNED, y[1 << 17] ALIGNED;
int8_t weights[1 << 16] ALIGNED;
uint16_t rows[1 << 16] ALIGNED;
int32_t sums[1 << 17] ALIGNED;

static uint8_t saturate(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

static inline void pad(int size, int channels) {
  FOR(h, size + 2) FOR(w, size + 2) FOR(c, channels) {
    const int isInside = h >= 1 && h <= size && w >= 1 && w <= size;
    padded[(h * (size + 2) + w) * channels + c] = isInside ? a[((h - 1) * size + w - 1) * channels + c] : 0;
  }
}

__attribute__((noinline)) void add_u8(void) {
  FOR(i, 64 * 1024) y[i] = saturate((b[i] * 91 + a[i] * 77 + 64) >> 7);
}

__attribute__((noinline)) void conv3x3_u8(void) {
  pad(16, 64);
  FOR(h, 16) FOR(w, 16) FOR(f, 64) {
    int sum = 0;
    FOR(r, 3) FOR(s, 3) FOR(c, 64) sum += padded[((h + r) * 18 + w + s) * 64 + c] * weights[((r * 3 + s) * 64 + c) * 64 + f];
    sums[(h * 16 + w) * 64 + f] = sum;
  }
  FOR(i, 16 * 16 * 64) y[i] = saturate((sums[i] + 2048) >> 12);
}

__attribute__((noinline)) void depthwise_u8(void) {
  pad(28, 128);
  FOR(h, 28) FOR(w, 28) FOR(c, 128) {
    int sum = 0;
    FOR(r, 3) FOR(s, 3) sum += padded[((h + r) * 30 + w + s) * 128 + c] * weights[(r * 3 + s) * 128 + c];
    sums[(h * 28 + w) * 128 + c] = sum;
  }
  FOR(i, 28 * 28 * 128) y[i] = saturate((sums[i] + 128) >> 8);
}

__attribute__((noinline)) void gaussian_u8(void) {
  FOR(i, 64) FOR(j, 642) rows[i * 642 + j] = a[i * 642 + j] + a[(i + 1) * 642 + j] * 2 + a[(i + 2) * 642 + j];
  FOR(i, 64) FOR(j, 640) {
    const uint16_t* row = &rows[i * 642 + j];
    y[i * 640 + j] = (uint16_t)(row[0] + row[1] * 2 + row[2] + 8) >> 4;
  }
}

__attribute__((noinline)) void matmul_u8(void) {
  FOR(i, 128) FOR(j, 128) {
    int sum = 0;
    FOR(k, 128) sum += a[i * 128 + k] * b[k * 128 + j];
    sums[i * 128 + j] = sum;
  }
}

// `r0 = c20`, where QEMU counts packets.
static uint32_t packets(void) {
  uint32_t count;
  __asm__ volatile(".word 0x6a14c000\n%0 = r0" : "=r"(count) : : "r0", "memory");
  return count;
}

void _start(void) {
  const uint32_t before = packets();
  KERNEL();
  const uint32_t count = packets() - before;
  __asm__ volatile("r0 = #1\nr1 = %0\nr2 = #4\nr6 = #64\ntrap0(#1)\nr0 = #0\nr6 = #94\ntrap0(#1)"
                   :
                   : "r"(&count)
                   : "r0", "r1", "r2", "r6", "memory");
}
