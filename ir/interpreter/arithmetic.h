#pragma once

// What each operator gives on one lane.

#include <array>

#include "tirc/ir/interpreter/array.h"
#include "tirc/ir/op.h"

namespace tirc {

struct FloatFormat {
  /// Significant bits, the hidden one included.
  int precision;
  int maxExponent;
  /// The greatest relative error of one rounding.
  double roundoff;
  /// The least positive and the greatest finite value.
  double smallest;
  double largest;
};

constexpr FloatFormat formatOf(DType type) {
  if (type.bits == 32) return {24, 127, 0x1p-24, 0x1p-149, 0x1.fffffep127};
  if (type.bits == 64) return {53, 1023, 0x1p-53, 0x1p-1074, 0x1.fffffffffffffp1023};
  if (type.code == TypeCode::BFloat) return {8, 127, 0x1p-8, 0x1p-133, 0x1.fep127};
  return {11, 15, 0x1p-11, 0x1p-24, 65504};
}

/// The low bits of `bits` as a value of an integer or bool type.
constexpr int64_t wrap(uint64_t bits, DType type) {
  const int spare = 64 - type.bits;
  return type.isSigned() ? static_cast<int64_t>(bits << spare) >> spare
                         : static_cast<int64_t>(bits << spare >> spare);
}

inline double roundFloat(double value, DType type) {
  if (type.bits == 32) return static_cast<float>(value);
  return type.bits == 64 ? value : roundToType(value, type);
}

/// An operator on scalars. `operand` is the type of its first operand.
struct Operation {
  static constexpr size_t kMaxOperands = 7;
  using Operands = std::array<Number, kMaxOperands>;

  Op op;
  DType result;
  DType operand;

  Number apply(const Operands& operands) const;
};

}  // namespace tirc
