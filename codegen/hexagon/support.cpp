// The arithmetic that Hexagon has no instruction for. LLVM calls these by name, and an SDK would supply them.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <limits>
#include <set>

#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

constexpr int64_t kInfinityBits = int64_t{0x7ff} << 52;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Value leadingZeros(Value x) {
  return x.builder->intrinsic("llvm.ctlz", x.type, {x, x.builder->constant(kBool, 0)});
}

/// Long division of unsigned integers, one step for each digit of the quotient. Gives it and the remainder.
Values divideUnsigned(Value a, Value b) {
  const Value excess = maxOf(signedBitsOf(leadingZeros(b) - leadingZeros(a)), 0);
  const auto step = [](const Values& state) {
    const Value fits = state[1] >= state[2];
    return Values{(state[0] << 1) | convert(state[0].type, fits), select(fits, state[1] - state[2], state[1]),
                  state[2] >> 1, state[3] - 1};
  };
  return a.builder->iterate(
      {a.like(0), a, b << bitsOf(excess), excess}, [](const Values& state) { return state[3] >= 0; }, step);
}

Value divideIntegers(bool wantsQuotient, Value a, Value b) {
  if (a.type.isUnsigned()) return divideUnsigned(a, b)[wantsQuotient ? 0 : 1];
  const auto magnitude = [](Value x) { return bitsOf(select(x < 0, -x, x)); };
  const Value dividend = magnitude(a);
  const Value result = signedBitsOf(divideIntegers(wantsQuotient, dividend, magnitude(b)));
  return select((wantsQuotient ? a ^ b : a) < 0, -result, result);
}

/// A finite, non-zero float64 as `digits * 2^(exponent - 1075)`, with its leading one at bit 52.
struct Unpacked {
  Value digits;
  Value exponent;
};

Unpacked unpack(Value x) {
  const Value bits = signedBitsOf(abs(x));
  const Value exponent = maxOf(bits >> 52, 1);
  const Value digits = bits - ((exponent - 1) << 52);
  const Value shift = leadingZeros(digits) - 11;
  return {digits << shift, exponent - shift};
}

Value shiftKeepingSticky(Value digits, Value count) {
  const Value kept = digits >> count;
  return kept | convert(digits.type, ne(kept << count, digits));
}

/// Rounds `digits * 2^(exponent - 1078)`. The leading one is at bit 55 or 56, and bit 0 is set if any is
/// lost.
Value pack(Value digits, Value exponent) {
  const Value carry = digits >> 56;
  exponent = exponent + carry;
  digits = shiftKeepingSticky(digits, minOf(maxOf(1 - exponent, 0) + carry, 62));
  const Value rounded = (digits + 3 + ((digits >> 3) & 1)) >> 3;
  const Value bits = bitsOf(((minOf(maxOf(exponent, 1), 0x7ff) - 1) << 52) + rounded);
  return reinterpret(kFloat64, minOf(bits, kInfinityBits));
}

Value withSignOfProduct(Value magnitude, Value a, Value b) {
  return reinterpret(kFloat64, bitsOf(magnitude) | ((bitsOf(a) ^ bitsOf(b)) >> 63 << 63));
}

/// Applies the rules for a product or quotient that overflows, vanishes, or would do both.
Value orSpecial(Value ordinary, Value isZero, Value isInfinite, Value a, Value b) {
  const Value magnitude = select(isZero, a.like(0), select(isInfinite, a.like(kInfinity), ordinary));
  return select((isZero & isInfinite) | isNan(a) | isNan(b), a.like(kNan),
                withSignOfProduct(magnitude, a, b));
}

Value multiplyDoubles(Value a, Value b) {
  const Unpacked x = unpack(a);
  const Unpacked y = unpack(b);
  constexpr int64_t kLowHalf = (1 << 27) - 1;
  const Value low = (x.digits & kLowHalf) * (y.digits & kLowHalf);
  const Value middle = (x.digits >> 27) * (y.digits & kLowHalf) + (x.digits & kLowHalf) * (y.digits >> 27);
  const Value high = (x.digits >> 27) * (y.digits >> 27);
  // The product's digits from 49 up.
  const Value lower = shiftKeepingSticky(low + ((middle & kLowHalf) << 27), low.like(49));
  const Value product = pack(((high + (middle >> 27)) << 5) + lower, x.exponent + y.exponent - 1023);
  return orSpecial(product, eq(a, 0) | eq(b, 0), eq(abs(a), kInfinity) | eq(abs(b), kInfinity), a, b);
}

/// Finds `count` digits from the top. `trial` gives what a digit of 1 would take from the remainder.
Value findDigits(Value remainder, int count, Callback<Value(Value found, Value digit)> trial) {
  const auto step = [&](const Values& state) {
    const Value rest = state[1] - trial(state[0], state[2]);
    const Value fits = rest >= 0;
    return Values{select(fits, state[0] | state[2], state[0]), select(fits, rest, state[1]) << 1,
                  state[2] >> 1};
  };
  const Values last = remainder.builder->iterate(
      {remainder.like(0), remainder, remainder.like(int64_t{1} << (count - 1))},
      [](const Values& state) { return ne(state[2], 0); }, step);
  return last[0] | convert(kInt64, ne(last[1], 0));
}

Value divideDoubles(Value a, Value b) {
  const Unpacked x = unpack(a);
  const Unpacked y = unpack(b);
  const Value digits = findDigits(x.digits, 57, [&](Value, Value) { return y.digits; });
  const Value quotient = pack(digits, x.exponent - y.exponent + 1022);
  return orSpecial(quotient, eq(a, 0) | eq(abs(b), kInfinity), eq(b, 0) | eq(abs(a), kInfinity), a, b);
}

Value rootOfDouble(Value a) {
  const Unpacked x = unpack(a);
  const Value power = x.exponent - 1023;
  const Value digits = findDigits(x.digits << ((power & 1) + 3), 56,
                                  [](Value found, Value digit) { return (found << 1) + digit; });
  const Value root = pack(digits, (power >> 1) + 1023);
  return select(a < 0, a.like(kNan), select((a > 0) & (a < kInfinity), root, a));
}

void defineFor(Builder& builder, unsigned opcode, int bits) {
  using llvm::Instruction;
  const auto define = [&](const std::string& name, DType type, int arity, Builder::FunctionBody body) {
    builder.define({name, type, std::vector<FunctionParam>(arity, {"", type}), Linkage::Support}, body);
  };
  if (Instruction::isIntDivRem(opcode)) {
    const bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    // LLVM may turn a remainder into a quotient, or a signed operation into an unsigned one.
    for (const bool wantsQuotient : {true, false}) {
      for (const DType type : {(isSigned ? kInt8 : kUInt8).withBits(bits), kUInt8.withBits(bits)}) {
        const std::string name = fmt::format("__hexagon_{}{}{}i3", type.isSigned() ? "" : "u",
                                             wantsQuotient ? "div" : "mod", bits == 64 ? "d" : "s");
        define(name, type, 2, [&](const Values& x) { return divideIntegers(wantsQuotient, x[0], x[1]); });
      }
    }
  } else if (opcode == Instruction::Call) {
    // A float64 has over twice a float32's digits, so rounding its root again is exact.
    const DType type = bits == 64 ? kFloat64 : kFloat32;
    define(bits == 64 ? "sqrt" : "__hexagon_sqrtf", type, 1,
           [&](const Values& x) { return convert(type, rootOfDouble(convert(kFloat64, x[0]))); });
  } else if (bits == 64) {
    // A division by a power of two becomes a product.
    define("__hexagon_muldf3", kFloat64, 2, [](const Values& x) { return multiplyDoubles(x[0], x[1]); });
    if (opcode != Instruction::FDiv) return;
    define("__hexagon_divdf3", kFloat64, 2, [](const Values& x) { return divideDoubles(x[0], x[1]); });
  }
}

}  // namespace

void defineSupportFunctions(Builder& builder) {
  using llvm::Instruction;
  // An opcode and a width, with Call for a square root.
  std::set<std::pair<unsigned, int>> needed;
  for (llvm::Function& function : builder.module()) {
    for (Instruction& instruction : llvm::instructions(function)) {
      const int bits = std::max<int>(instruction.getType()->getScalarSizeInBits(), 32);
      const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      const llvm::Intrinsic::ID id = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
      const unsigned opcode = id == llvm::Intrinsic::fmuladd ? Instruction::FMul : instruction.getOpcode();
      const bool divides =
          instruction.isIntDivRem() && (bits == 64 || !llvm::isa<llvm::Constant>(instruction.getOperand(1)));
      if (divides || opcode == Instruction::FMul || opcode == Instruction::FDiv ||
          id == llvm::Intrinsic::sqrt) {
        needed.emplace(opcode, bits);
      }
    }
  }
  for (const auto& [opcode, bits] : needed) defineFor(builder, opcode, bits);
}

}  // namespace tirc::hexagon
