#pragma once

#include "tirc/ir/function.h"
#include "tirc/ir/interpreter/array.h"

namespace tirc {

struct ComparisonOptions {
  uint64_t seed = 0;
  /// About how many statements to interpret. A function that takes more is compared on a sample.
  int64_t effort = 4'000'000;
};

/// Counts of output values.
struct Comparison {
  int64_t outputs = 0;
  int64_t compared = 0;
  /// Those of the compared that say little: NaNs, and values that the freedoms of floats leave unbounded.
  int64_t uninformative = 0;
  /// Whether some float sum was so long that a missing term could hide in its rounding errors.
  bool hasLongSums = false;
};

/// Checks that `results` is what `function` may make of `arguments`, which are left as they are. Each value
/// must be within what the freedoms of floats allow of the interpreter's, and equal to it where they allow
/// nothing; the sign of a zero is not compared. A sample always holds the edges of each output, and elements
/// that have not changed. Throws an Error that shows the first wrong value.
Comparison compareWithInterpreter(const Function& function, const Arguments& arguments,
                                  const Arguments& results, const ComparisonOptions& options = {});

/// Whether the function makes no access out of range on these arguments, as far as a sample shows.
bool staysInRange(const Function& function, const Arguments& arguments,
                  const ComparisonOptions& options = {});

}  // namespace tirc
