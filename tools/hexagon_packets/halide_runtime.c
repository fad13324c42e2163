// What Halide's objects need of its runtime and of the C library, at the least cost in packets.

#include <stddef.h>
#include <stdint.h>

// A halide_buffer_t. Shapes are fixed when compiling, so only `host` is read.
typedef struct {
  int64_t device;
  const void* interface;
  const void* host;
  int64_t flags;
  int32_t type;
  int32_t rank;
  void* dimensions;
  void* padding;
} Buffer;

int halide_qurt_hvx_lock(void* context) { return 0; }
int halide_qurt_hvx_unlock(void* context) { return 0; }
void halide_qurt_hvx_unlock_as_destructor(void* context, void* object) {}

void* halide_malloc(void* context, size_t bytes) {
  _Alignas(128) static char heap[1 << 20];
  static size_t used;
  void* block = heap + used;
  used += (bytes + 255) & ~127U;
  return block;
}
void halide_free(void* context, void* block) {}

void* memset(void* memory, int value, size_t bytes) {
  typedef char Vector __attribute__((vector_size(128), aligned(1)));
  char* at = memory;
  for (; bytes >= sizeof(Vector); bytes -= sizeof(Vector), at += sizeof(Vector))
    *(Vector*)at = (Vector){} + (char)value;
  while (bytes-- > 0) *at++ = (char)value;
  return memory;
}

void* memcpy(void* restrict to, const void* restrict from, size_t bytes) {
  typedef char Vector __attribute__((vector_size(128), aligned(1)));
  size_t done = 0;
  for (; done + sizeof(Vector) <= bytes; done += sizeof(Vector))
    *(Vector*)((char*)to + done) = *(const Vector*)((const char*)from + done);
  for (; done < bytes; ++done) ((char*)to)[done] = ((const char*)from)[done];
  return to;
}

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
}
