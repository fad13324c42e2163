#pragma once

#include <cstdint>
#include <limits>

#include "tirc/ir/dtype.h"

namespace tirc {

/// The integers from `low` to `high`, both included. The ends of int64 stand for the infinities, and
/// arithmetic that overflows moves outward to them.
struct Interval {
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

  int64_t low = -kInfinity;
  int64_t high = kInfinity;

  static Interval point(int64_t value) { return {value, value}; }
  static Interval of(DType type);

  bool hasLow() const { return low > -kInfinity; }
  bool hasHigh() const { return high < kInfinity; }
  bool isBounded() const { return hasLow() && hasHigh(); }
  bool isPoint() const { return low == high && isBounded(); }
  bool isEmpty() const { return low > high; }
  bool within(Interval other) const { return low >= other.low && high <= other.high; }
};

Interval operator+(Interval a, Interval b);
Interval operator-(Interval a);
Interval operator*(Interval a, Interval b);
/// `divisor` must be positive.
Interval floorDiv(Interval a, int64_t divisor);
Interval intersection(Interval a, Interval b);
Interval hull(Interval a, Interval b);

/// The values `modulus * k + remainder`. Modulus 0 is a constant, and modulus 1 says nothing.
struct Congruence {
  int64_t modulus = 1;
  int64_t remainder = 0;

  bool isMultipleOf(int64_t factor) const { return modulus % factor == 0 && remainder % factor == 0; }
};

}  // namespace tirc
