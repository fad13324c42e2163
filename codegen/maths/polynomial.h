#pragma once

#include <initializer_list>

#include "tirc/codegen/builder/value.h"

namespace tirc::maths {

/// Numbers for float32 and for float64; of a polynomial, lowest power first.
struct Coefficients {
  std::initializer_list<double> narrow;
  std::initializer_list<double> wide;

  std::vector<double> of(DType type) const { return type.bits == 32 ? narrow : wide; }
};

Value polynomial(Value x, const std::vector<double>& coefficients);
inline Value polynomial(Value x, const Coefficients& table) { return polynomial(x, table.of(x.type)); }
/// `x + x z P(z)` with `z = x^2`, which keeps the sign of a zero.
Value oddSeries(Value x, const Coefficients& table);
/// `x - n * (the sum of the parts)`
Value subtractMultiple(Value x, Value n, const Coefficients& parts, double scale = 1);

}  // namespace tirc::maths
