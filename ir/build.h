#pragma once

// Expression builders for rewrites. Each brings its operands to a common type, then folds integer and bool
// constants and identities such as `x + 0`. Float arithmetic is never folded.

#include "tirc/ir/expr.h"

namespace tirc {

/// TVMScript's promotion: float over integer, then the wider, then unsigned; scalars take the other's lanes.
DType commonType(DType a, DType b);

/// `value` in any numeric type, broadcast if that is a vector.
Expr constantOf(int64_t value, DType type);
/// The extreme finite values.
Expr lowestValue(DType type);
Expr highestValue(DType type);

/// Converts, and broadcasts a scalar to a vector type. Folds constants; vanishes for equal types.
Expr cast(DType type, const Expr& value);
Expr broadcast(const Expr& value, int lanes);
Expr ramp(const Expr& base, const Expr& stride, int lanes);

/// Any arithmetic, comparison, logical or bitwise operator of two operands.
Expr binary(Op op, const Expr& a, const Expr& b);
Expr logicalNot(const Expr& condition);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr ifThenElse(const Expr& condition, const Expr& then, const Expr& otherwise);
/// Like `withOperands`, but folds, and promotes again if the operands' types have changed.
Expr refold(const Expr& expr, std::vector<Expr> operands);

// A plain number takes the type of the other operand.
#define TIRC_BINARY(name, op)                                                                  \
  inline Expr name(const Expr& a, const Expr& b) { return binary(Op::op, a, b); }              \
  inline Expr name(const Expr& a, int64_t b) { return binary(Op::op, a, numberBeside(a, b)); } \
  inline Expr name(int64_t a, const Expr& b) { return binary(Op::op, numberBeside(b, a), b); }

/// `value` in the type of `other`, or in int64 where an int32 would not hold it.
Expr numberBeside(const Expr& other, int64_t value);

TIRC_BINARY(operator+, Add)
TIRC_BINARY(operator-, Sub)
TIRC_BINARY(operator*, Mul)
TIRC_BINARY(floorDiv, FloorDiv)
TIRC_BINARY(floorMod, FloorMod)
TIRC_BINARY(minOf, Min)
TIRC_BINARY(maxOf, Max)
TIRC_BINARY(eq, Eq)
TIRC_BINARY(ne, Ne)
TIRC_BINARY(lt, Lt)
TIRC_BINARY(le, Le)
TIRC_BINARY(gt, Gt)
TIRC_BINARY(ge, Ge)
#undef TIRC_BINARY

inline Expr ceilDiv(const Expr& a, const Expr& b) { return floorDiv(a + (b - 1), b); }
inline Expr ceilDiv(const Expr& a, int64_t b) { return floorDiv(a + (b - 1), b); }

/// A null condition counts as true in `both`, `allOf` and `conjuncts`.
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr allOf(const std::vector<Expr>& conditions);
Expr anyOf(const std::vector<Expr>& conditions);
/// The operands of a tree of `and`, left to right; none for true.
std::vector<Expr> conjuncts(const Expr& condition);

/// [0, extent)
Range rangeOf(const Expr& extent);
/// [index, index + 1)
Range pointAt(const Expr& index);
Expr contains(const Range& range, const Expr& value);
Region wholeRegion(const Buffer& buffer);

// The same rules on plain numbers. A zero divisor gives zero.
int64_t floorDiv(int64_t a, int64_t b);
int64_t floorMod(int64_t a, int64_t b);
inline int64_t ceilDiv(int64_t a, int64_t b) { return -floorDiv(-a, b); }

}  // namespace tirc
