#pragma once

// Moves the elements of arrays through index maps.

#include "tirc/compiler/run/arguments.h"
#include "tirc/ir/index_map.h"
#include "tirc/ir/traverse.h"

namespace tirc {

/// Where each element of one array lies in another.
class Placement {
 public:
  /// Elements that `map` sends outside `newShape` have no place.
  Placement(const IndexMap& map, const std::vector<int64_t>& oldShape, const std::vector<int64_t>& newShape,
            const SizeValues& sizes = {});

  /// Copies each element to its place, and leaves the padding as it is.
  void forward(const Array& from, const Array& to) const;
  void backward(const Array& from, const Array& to) const;
  /// The row-major numbers of the new array's elements that are padding.
  std::vector<int64_t> padding() const;

 private:
  std::vector<int64_t> places_;
  int64_t newElements_;
};

/// Evaluates the outputs of `function` at each index of `shape`, in row-major order. A function with no
/// inputs is a constant.
void forEachIndex(const IndexMap& function, const std::vector<int64_t>& shape, const SizeValues& sizes,
                  Callback<void(int64_t element, const std::vector<Number>& outputs)> visit);

}  // namespace tirc
