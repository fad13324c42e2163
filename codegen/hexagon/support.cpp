// The arithmetic that Hexagon has no instruction for. LLVM calls these by name, and an SDK would supply them.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <set>

#include "tirc/codegen/hexagon/backend.h"
#include "tirc/codegen/hexagon/soft_float.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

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
    const DType type = bits == 64 ? kFloat64 : kFloat32;
    define(bits == 64 ? "sqrt" : "__hexagon_sqrtf", type, 1,
           [&](const Values& x) { return rootOfFloat(x[0]); });
  } else if (bits == 64) {
    // A division by a power of two becomes a product.
    define("__hexagon_muldf3", kFloat64, 2, [](const Values& x) { return multiplyDoubles(x[0], x[1]); });
    if (opcode != Instruction::FDiv) return;
    define("__hexagon_divdf3", kFloat64, 2, [](const Values& x) { return divideFloats(x[0], x[1]); });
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
