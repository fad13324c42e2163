// The kernels beside this file as plain C. The products have their reductions outside the contiguous axis,
// without which Clang does not vectorize them.

#include <stdint.h>

#define FOR(i, n) for (int i = 0; i < (n); ++i)
#define ALIGNED __attribute__((aligned(128)))
#define ARRAY(type, name) type* restrict __attribute__((align_value(128))) name

static uint8_t padded[30 * 30 * 128] ALIGNED;
static uint16_t rows[64 * 642] ALIGNED;
static int32_t sums[28 * 28 * 128] ALIGNED;

static uint8_t saturate(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

static inline void pad(const uint8_t* x, int size, int channels) {
  FOR(h, size + 2) FOR(w, size + 2) FOR(c, channels) {
    const int isInside = h >= 1 && h <= size && w >= 1 && w <= size;
    padded[(h * (size + 2) + w) * channels + c] = isInside ? x[((h - 1) * size + w - 1) * channels + c] : 0;
  }
}

void add_u8(ARRAY(const uint8_t, a), ARRAY(const uint8_t, b), ARRAY(uint8_t, y)) {
  FOR(i, 64 * 1024) y[i] = saturate((b[i] * 91 + a[i] * 77 + 64) >> 7);
}

void conv3x3_u8(ARRAY(const uint8_t, x), ARRAY(const int8_t, weights), ARRAY(uint8_t, y)) {
  pad(x, 16, 64);
  FOR(h, 16) FOR(w, 16) {
    int32_t* sum = &sums[(h * 16 + w) * 64];
    FOR(f, 64) sum[f] = 0;
    FOR(r, 3) FOR(s, 3) FOR(c, 64) FOR(f, 64) {
      sum[f] += padded[((h + r) * 18 + w + s) * 64 + c] * weights[((r * 3 + s) * 64 + c) * 64 + f];
    }
  }
  FOR(i, 16 * 16 * 64) y[i] = saturate((sums[i] + 2048) >> 12);
}

void depthwise_u8(ARRAY(const uint8_t, x), ARRAY(const int8_t, weights), ARRAY(uint8_t, y)) {
  pad(x, 28, 128);
  FOR(h, 28) FOR(w, 28) FOR(c, 128) {
    int sum = 0;
    FOR(r, 3) FOR(s, 3) sum += padded[((h + r) * 30 + w + s) * 128 + c] * weights[(r * 3 + s) * 128 + c];
    sums[(h * 28 + w) * 128 + c] = sum;
  }
  FOR(i, 28 * 28 * 128) y[i] = saturate((sums[i] + 128) >> 8);
}

void gaussian_u8(ARRAY(const uint8_t, x), ARRAY(uint8_t, y)) {
  FOR(i, 64) FOR(j, 642) rows[i * 642 + j] = x[i * 642 + j] + x[(i + 1) * 642 + j] * 2 + x[(i + 2) * 642 + j];
  FOR(i, 64) FOR(j, 640) {
    const uint16_t* row = &rows[i * 642 + j];
    y[i * 640 + j] = (uint16_t)(row[0] + row[1] * 2 + row[2] + 8) >> 4;
  }
}

void matmul_u8(ARRAY(const uint8_t, a), ARRAY(const uint8_t, b), ARRAY(int32_t, c)) {
  FOR(i, 128) {
    FOR(j, 128) c[i * 128 + j] = 0;
    FOR(k, 128) FOR(j, 128) c[i * 128 + j] += a[i * 128 + k] * b[k * 128 + j];
  }
}
