#pragma once

// NumPy's .npy and .npz files. NumPy has neither vectors nor bfloat16, so a vector type's lanes are a last
// dimension, and a bfloat16 is its bits in a uint16.

#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/interpreter/array.h"

namespace tirc {

struct NamedArray {
  /// Empty for the one array of an .npy file.
  std::string name;
  Array array;
};

/// Reads either format, in any byte order and in C or Fortran order, into dense arrays. `path` is for
/// messages.
std::vector<NamedArray> decodeArrays(std::string_view bytes, const std::string& path);
std::vector<NamedArray> readArrays(const std::string& path);
/// Refuses a file that does not hold exactly one.
Array readArray(const std::string& path);

std::string encodeNpy(const Array& array);
std::string encodeNpz(const std::vector<NamedArray>& arrays);

/// The same memory as an array of `type`, if that is how NumPy would hold one; otherwise the array itself.
Array fromNumpyForm(const Array& array, DType type);

}  // namespace tirc
