// Calls a kernel that tirc built ahead of time. The program needs neither tirc nor LLVM:
//
//   tirc build examples/matmul.tir -o matmul.o
//   cc -O2 -I. examples/c/main.c matmul.o -lgomp -o matmul && ./matmul

#include <stdio.h>

#include "matmul.h"

enum { kSize = 1024 };

static float a[kSize][kSize];
static float b[kSize][kSize];
static float c[kSize][kSize];

int main(void) {
  // Small whole numbers, whose sums are exact in any order.
  for (int i = 0; i < kSize; ++i) {
    for (int j = 0; j < kSize; ++j) {
      a[i][j] = (float)((i + 2 * j) % 7 - 3);
      b[i][j] = (float)((3 * i + j) % 5 - 2);
    }
  }

  const int status = matmul(&a[0][0], &b[0][0], &c[0][0]);
  if (status != 0) {
    fprintf(stderr, "matmul failed with status %d\n", status);
    return 1;
  }

  for (int i = 0; i < kSize; ++i) {
    const int j = i * 37 % kSize;
    float expected = 0;
    for (int k = 0; k < kSize; ++k) expected += a[i][k] * b[k][j];
    if (c[i][j] != expected) {
      fprintf(stderr, "C[%d][%d] is %g instead of %g\n", i, j, c[i][j], expected);
      return 1;
    }
  }
  printf("C[0][0] = %g, and one element of each row is right\n", c[0][0]);
  return 0;
}
