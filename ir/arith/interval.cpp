#include "tirc/ir/arith/interval.h"

#include <algorithm>

#include "tirc/ir/build.h"

namespace tirc {
namespace {

constexpr int64_t kInfinity = Interval::kInfinity;

bool isInfinite(int64_t end) { return end >= kInfinity || end <= -kInfinity; }

/// Saturated ends keep their meaning only on the outside: a low end of +infinity still bounds something.
Interval outward(int64_t low, int64_t high) {
  return {std::clamp(low, -kInfinity, kInfinity - 1), std::clamp(high, 1 - kInfinity, kInfinity)};
}

int64_t saturatingSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? -kInfinity : kInfinity) : sum;
}

int64_t saturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a == 0 || b == 0) return 0;
  bool overflows = isInfinite(a) || isInfinite(b) || __builtin_mul_overflow(a, b, &product);
  return overflows ? ((a < 0) != (b < 0) ? -kInfinity : kInfinity) : product;
}

}  // namespace

Interval Interval::of(DType type) {
  if (type.bits >= 64 || type.bits == 0) return {type.isUnsigned() ? 0 : -kInfinity, kInfinity};
  int64_t count = int64_t{1} << type.bits;
  return type.isSigned() ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval operator+(Interval a, Interval b) {
  return outward(a.hasLow() && b.hasLow() ? saturatingSum(a.low, b.low) : -kInfinity,
                 a.hasHigh() && b.hasHigh() ? saturatingSum(a.high, b.high) : kInfinity);
}

Interval operator-(Interval a) {
  return outward(-std::max(a.high, -kInfinity), -std::max(a.low, -kInfinity));
}

Interval operator*(Interval a, Interval b) {
  auto [low, high] = std::minmax({saturatingProduct(a.low, b.low), saturatingProduct(a.low, b.high),
                                  saturatingProduct(a.high, b.low), saturatingProduct(a.high, b.high)});
  return outward(low, high);
}

Interval floorDiv(Interval a, int64_t divisor) {
  return {a.hasLow() ? floorDiv(a.low, divisor) : -kInfinity,
          a.hasHigh() ? floorDiv(a.high, divisor) : kInfinity};
}

Interval intersection(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace tirc
