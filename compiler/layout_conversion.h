#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tirc/ir/interpreter/array.h"
#include "tirc/ir/layout.h"

namespace tirc {

/// A change of layout by name, applied to shapes, indices and arrays.
class LayoutConversion {
 public:
  /// Takes two layouts, or in `source` alone a pair such as "NCHW->NCHW16c" or a Hexagon layout.
  explicit LayoutConversion(const std::string& source, const std::string& target = {});

  /// The map and, where they are given, the new shape, the padding and the new index. Extents and indices are
  /// numbers or names.
  std::string describe(const std::vector<std::string>& shape, const std::vector<std::string>& index) const;
  /// The conversion in the other direction. Only a pair of layouts has one.
  LayoutConversion reversed() const;

  /// Padding is zero.
  Array forward(const Array& array) const;
  /// `shape` is the one that the array had before `forward`. Without it the padding is kept.
  Array backward(const Array& array, const std::vector<std::string>& shape) const;

 private:
  std::vector<Expr> forwardShape(const std::vector<Expr>& shape) const;
  std::vector<int64_t> forwardShape(const std::vector<int64_t>& shape) const;
  const BijectiveLayout& requirePair() const;
  void requireRank(size_t rank, size_t wanted, std::string_view what) const;

  std::string name_;
  IndexMap map_;
  std::optional<BijectiveLayout> pair_;
};

}  // namespace tirc
