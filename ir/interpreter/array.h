#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tirc/ir/dtype.h"

namespace tirc {

/// One lane of any type. An integer or bool is held wrapped into its type, and a float rounded to its type.
union Number {
  int64_t integer = 0;
  double real;
};

/// These take a scalar type and any alignment.
Number readNumber(DType type, const std::byte* address);
void writeNumber(DType type, std::byte* address, Number number);
/// The shortest text that tells the value from its neighbours.
std::string toText(DType type, Number number);

/// "(2, 3)"
std::string shapeText(const std::vector<int64_t>& shape);
/// The strides of a dense row-major array.
std::vector<int64_t> denseStrides(const std::vector<int64_t>& shape);

/// Elements in memory. Copies share that memory, as pointers do. A scalar has rank 0.
struct Array {
  DType type;
  std::vector<int64_t> shape;
  /// In elements, one for each dimension, and never negative.
  std::vector<int64_t> strides;
  /// The number of elements from `memory` to the first one.
  int64_t offset = 0;
  /// What a kernel receives as the buffer's pointer.
  std::shared_ptr<std::byte> memory;

  /// Dense and row-major.
  static Array zeros(DType type, std::vector<int64_t> shape);
  static Array scalar(DType type, Number value);
  /// A dense view of memory that the caller keeps alive.
  static Array borrow(DType type, std::vector<int64_t> shape, void* data);

  explicit operator bool() const { return memory != nullptr; }
  std::byte* data() const { return memory.get(); }
  int64_t elements() const;
  /// The bytes from `memory` to the end of the last element. Refuses a size that no memory could hold.
  int64_t bytes() const;
  bool isDense() const;

  /// Positions count the lanes of all elements in row-major order, whatever the strides.
  int64_t positions() const { return elements() * type.lanes; }
  std::byte* address(int64_t position) const;
  Number get(int64_t position) const { return readNumber(type.element(), address(position)); }
  void set(int64_t position, Number value) const { writeNumber(type.element(), address(position), value); }
  /// The indices of the element that holds a position.
  std::vector<int64_t> indicesOf(int64_t position) const;

  /// The same type, shape and strides over new memory that holds zeros.
  Array blank() const;
  /// The same over a copy of the memory.
  Array clone() const;
  /// `source` has the same type and shape, and any strides.
  void copyFrom(const Array& source) const;
};

/// Zeros that cost nothing until they are touched, aligned for any vector. Refuses what memory cannot hold.
std::shared_ptr<std::byte> allocateZeros(int64_t bytes);

/// What one call of a function receives.
struct Arguments {
  /// One for each parameter.
  std::vector<Array> values;
  /// One for each of `symbolicSizes(function)`.
  std::vector<int64_t> sizes;
};

}  // namespace tirc
