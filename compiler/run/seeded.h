#pragma once

// Inputs that depend only on a seed.

#include "tirc/compiler/run/arguments.h"

namespace tirc {

/// No float is near zero, so every term of a sum counts.
enum class FloatValues : uint8_t {
  /// Either sign, from 0.25 to 2, with every bit of the fraction in use.
  Signed,
  /// For functions such as `log`, which give NaN on half of those.
  Positive,
  /// 1 and -1, whose sums are exact in any order.
  Units,
};

struct Seeding {
  uint64_t seed = 0;
  FloatValues floats = FloatValues::Signed;
  /// Integers that serve as indices stay below their dimension's extent, halved this many times.
  int narrowing = 0;
};

/// With a positive `limit`, integers lie in [0, limit).
void fillSeeded(const Array& array, const Seeding& seeding, int64_t limit = 0);

/// Fills every array that the binder has not been given, outputs too, so that a lost init shows.
Arguments seededArguments(const Function& function, ArgumentBinder binder, const Seeding& seeding = {});

}  // namespace tirc
