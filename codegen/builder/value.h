#pragma once

// Typed LLVM values that combine through C++ operators, so that emitted arithmetic reads as arithmetic. Each
// function here is one LLVM operation with LLVM's meaning; emit/operators.h builds a program's meaning on
// them.

#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "tirc/ir/dtype.h"
#include "tirc/ir/op.h"

namespace llvm {
class Value;
}

namespace tirc {

class Builder;

/// A number that takes the type of the value beside it.
struct Literal {
  template <class T>
    requires std::is_arithmetic_v<T>
  Literal(T value) : real(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) integer = static_cast<int64_t>(value);
  }

  double real;
  int64_t integer = 0;
};

/// A 16-bit float is held as its bits, so that moving one needs no support from the processor.
struct Value {
  Builder* builder = nullptr;
  llvm::Value* raw = nullptr;
  DType type;

  explicit operator bool() const { return raw != nullptr; }
  int lanes() const { return type.lanes; }
  /// A constant of this type.
  Value like(Literal number) const;
};

/// An arithmetic, bitwise or comparison operator, or an integer Min or Max. Integer division by zero and
/// shifts by the width are undefined.
Value instruction(Op op, Value a, Value b);
/// Add or Mul of integers that is known not to overflow.
Value withoutOverflow(Op op, Value a, Value b);

#define TIRC_VALUE_OPERATOR(name, op)                                                 \
  inline Value name(Value a, Value b) { return instruction(Op::op, a, b); }           \
  inline Value name(Value a, Literal b) { return instruction(Op::op, a, a.like(b)); } \
  inline Value name(Literal a, Value b) { return instruction(Op::op, b.like(a), b); }
TIRC_VALUE_OPERATOR(operator+, Add)
TIRC_VALUE_OPERATOR(operator-, Sub)
TIRC_VALUE_OPERATOR(operator*, Mul)
TIRC_VALUE_OPERATOR(operator/, Div)
TIRC_VALUE_OPERATOR(operator%, Mod)
TIRC_VALUE_OPERATOR(operator&, BitAnd)
TIRC_VALUE_OPERATOR(operator|, BitOr)
TIRC_VALUE_OPERATOR(operator^, BitXor)
TIRC_VALUE_OPERATOR(operator<<, ShiftLeft)
TIRC_VALUE_OPERATOR(operator>>, ShiftRight)
TIRC_VALUE_OPERATOR(operator<, Lt)
TIRC_VALUE_OPERATOR(operator<=, Le)
TIRC_VALUE_OPERATOR(operator>, Gt)
TIRC_VALUE_OPERATOR(operator>=, Ge)
TIRC_VALUE_OPERATOR(eq, Eq)
TIRC_VALUE_OPERATOR(ne, Ne)
TIRC_VALUE_OPERATOR(minOf, Min)
TIRC_VALUE_OPERATOR(maxOf, Max)
#undef TIRC_VALUE_OPERATOR

Value operator-(Value x);
Value operator~(Value x);
/// The condition is a scalar or has the arms' lanes.
Value select(Value condition, Value then, Value otherwise);
/// `a * b + c`, fused where the target can.
Value mulAdd(Value a, Value b, Value c);
/// The magnitude of a float32 or float64.
Value abs(Value x);
Value sqrt(Value x);
Value isNan(Value x);
/// Keeps lanes that came from unwritten memory from making a division or a branch undefined.
Value frozen(Value x);

/// Converts each lane to `element`. A float must be in the range of the integer type that it becomes.
Value convert(DType element, Value x);
/// The same bits as lanes of `element`, however many that makes.
Value reinterpret(DType element, Value x);
/// The same lanes as unsigned or signed integers.
Value bitsOf(Value x);
Value signedBitsOf(Value x);

/// Picks lanes of `a` and then `b`, which is null or of the same type; -1 is a lane that nobody reads. A
/// scalar counts as one lane.
Value pickLanes(Value a, Value b, const std::vector<int>& selection);
/// The value of each lane of an integer or bool constant.
std::optional<std::vector<int64_t>> constantLanes(Value x);
/// The scalar that fills every lane, or null.
Value splatOf(Value x);
/// The value of a float constant whose lanes are all alike.
std::optional<double> constantReal(Value x);

}  // namespace tirc
