// LLVM's lanewise instructions on one register.

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/DivisionByConstantInfo.h>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {
namespace {

using llvm::Instruction;
using Values = Builder::Values;

Value predicate(std::string_view name, const Values& arguments) {
  return arguments[0].builder->intrinsic(intrinsicName(name), kPredicate, arguments);
}

/// Arithmetic on registers whose lanes have one integer type.
class Lanes {
 public:
  Lanes(Builder& builder, int bits, bool isSigned)
      : builder_(builder), type_((isSigned ? kInt8 : kUInt8).withBits(bits)) {}

  /// The instruction whose name ends in the lanes' width, or in their width and sign.
  Value sized(const char* name, const Values& operands, const char* ending = "") const {
    return onRegisters(name + suffixOf(kInt8.withBits(type_.bits)) + ending, operands);
  }
  Value typed(const char* name, const Values& operands, const char* ending = "") const {
    return onRegisters(name + suffixOf(type_) + ending, operands);
  }
  Value splat(int64_t number) const { return splatRegister(builder_.constant(type_, number)); }

  Value greater(Value a, Value b) const { return predicate("vgt" + suffixOf(type_), {a, b}); }
  Value equal(Value a, Value b) const {
    return predicate("veq" + suffixOf(kInt8.withBits(type_.bits)), {a, b});
  }

  Value extremum(bool isMin, Value a, Value b) const {
    if (type_ != kUInt32) return typed(isMin ? "vmin" : "vmax", {a, b});
    return onRegisters("vmux", {greater(a, b), isMin ? b : a, isMin ? a : b});
  }

  /// `count` is a scalar or a register.
  Value shift(bool isLeft, Value x, Value count) const {
    const bool isUniform = !count.type.isVector();
    if (type_.bits == 8 && (isLeft || type_.isSigned() || !isUniform)) {
      return inHalfwords(x, count,
                         [&](const Lanes& wide, Value a, Value b) { return wide.shift(isLeft, a, b); });
    }
    return sized(isLeft ? "vasl" : type_.isSigned() ? "vasr" : "vlsr", {x, count}, isUniform ? "" : "v");
  }
  Value shiftRight(Value x, int count) const {
    return count == 0 ? x : shift(false, x, builder_.integer(count));
  }

  Value multiply(Value a, Value b) const {
    if (type_.bits == 16) return onRegisters("vmpyih", {a, b});
    if (type_.bits == 32) return onRegisters("vmpyiewuh.acc", {onRegisters("vmpyieoh", {a, b}), a, b});
    const Pair products = intoPair("vmpybv", {a, b});
    return onRegisters("vshuffeb", {products[1], products[0]});
  }

  Value multiply(Value x, int64_t factor) const {
    if (type_.bits > 8 && llvm::isPowerOf2_64(factor))
      return shift(true, x, builder_.integer(llvm::countr_zero<uint64_t>(factor)));
    for (const DType narrow : {kInt8, kInt16}) {
      if (narrow.bits >= type_.bits || !llvm::isIntN(narrow.bits, factor)) continue;
      const Value word = splatOf(splatRegister(builder_.constant(narrow, factor)));
      return sized("vmpyi", {x, word}, narrow.bits == 8 ? "b" : "h");
    }
    return multiply(x, splat(factor));
  }

  /// Rounds toward zero. The divisor is not 0.
  Value divide(Value x, const llvm::APInt& divisor) const {
    if (type_.isSigned()) {
      const Value quotient = Lanes(builder_, type_.bits, false).divide(sized("vabs", {x}), divisor.abs());
      const Value flips = divisor.isNegative() ? greater(x, x.like(0)) : greater(x.like(0), x);
      return onRegisters("vmux", {flips, sized("vsub", {x.like(0), quotient}), quotient});
    }
    if (divisor.isPowerOf2()) return shiftRight(x, divisor.logBase2());
    const auto magic = llvm::UnsignedDivisionByConstantInfo::get(divisor);
    Value quotient = highProduct(shiftRight(x, magic.PreShift), magic.Magic);
    if (magic.IsAdd) quotient = sized("vadd", {shiftRight(sized("vsub", {x, quotient}), 1), quotient});
    return shiftRight(quotient, magic.PostShift);
  }

  Value countOnes(Value x) const {
    if (type_.bits == 8)
      return inHalfwords(x, {}, [](const Lanes& wide, Value a, Value) { return wide.countOnes(a); });
    const Value counts = onRegisters("vpopcounth", {x});
    return type_.bits == 16 ? counts : onRegisters("vdmpyhb", {counts, builder_.integer(0x01010101)});
  }

  Value countLeadingZeros(Value x) const {
    if (type_.bits > 8) return sized("vcl0", {x});
    const Value counts =
        inHalfwords(x, {}, [](const Lanes& wide, Value a, Value) { return wide.countLeadingZeros(a); });
    return sized("vsub", {counts, splat(8)});
  }

 private:
  /// An operation that HVX lacks for bytes. `b` is widened too if it is a register.
  Value inHalfwords(Value a, Value b, Callback<Value(const Lanes&, Value, Value)> operation) const {
    const Lanes wide(builder_, 16, type_.isSigned());
    const auto widen = [&](Value x) {
      return x && x.type.isVector() ? intoPair(type_.isSigned() ? "vsb" : "vzb", {x}) : Pair{x, x};
    };
    const Pair left = widen(a);
    const Pair right = widen(b);
    return onRegisters("vshuffeb", {operation(wide, left[1], right[1]), operation(wide, left[0], right[0])});
  }

  /// The upper half of an unsigned product.
  Value highProduct(Value x, const llvm::APInt& number) const {
    const Value factor = splat(number.getSExtValue());
    if (type_.bits < 32) {
      const Pair products = intoPair("vmpy" + suffixOf(type_) + "v", {x, factor});
      return onRegisters(type_.bits == 8 ? "vshuffob" : "vshufoh", {products[1], products[0]});
    }
    // The signed product lacks each factor once where the other has its top bit.
    Value high = intoPair("vmpyowh.64.acc", {hvx("vmpyewuh.64", kInt32, 2, {x, factor}), x, factor})[1];
    high =
        sized("vadd", {high, onRegisters("vand", {onRegisters("vasrw", {x, builder_.integer(31)}), factor})});
    return number.isNegative() ? sized("vadd", {high, x}) : high;
  }

  Builder& builder_;
  DType type_;
};

Value compare(const llvm::ICmpInst& comparison, int bits, Value a, Value b) {
  using Cmp = llvm::ICmpInst;
  const Lanes lanes(*a.builder, bits, comparison.isSigned());
  const Cmp::Predicate kind = comparison.getPredicate();
  const bool isOpposite = kind == Cmp::ICMP_NE || Cmp::isLE(kind) || Cmp::isGE(kind);
  if (Cmp::isLT(kind) || Cmp::isGE(kind)) std::swap(a, b);
  const Value holds = comparison.isEquality() ? lanes.equal(a, b) : lanes.greater(a, b);
  return maskOf(isOpposite ? predicate("pred.not", {holds}) : holds);
}

/// Masks that come from comparisons are combined in the predicate registers.
Value combineBits(const Instruction& instruction, Value a, Value b) {
  const std::string name = instruction.getOpcodeName();
  const auto* constant = llvm::dyn_cast<llvm::Constant>(b.raw);
  const bool isNot = instruction.getOpcode() == Instruction::Xor && constant && constant->isAllOnesValue();
  const auto isCompared = [](Value mask) { return !argumentsOf("vandqrt", mask).empty(); };
  if (laneBits(&instruction) > 1 || !isCompared(a) || !(isNot || isCompared(b)))
    return isNot ? onRegisters("vnot", {a}) : onRegisters("v" + name, {a, b});
  return maskOf(isNot ? predicate("pred.not", {predicateOf(a)})
                      : predicate("pred." + name, {predicateOf(a), predicateOf(b)}));
}

/// A product or a shift that only this sum uses becomes the form that accumulates.
Value add(const Instruction& sum, const Lanes& lanes, const Values& operands) {
  for (const int side : {1, 0}) {
    const auto* term = llvm::dyn_cast<llvm::BinaryOperator>(sum.getOperand(side));
    if (!term || !term->hasOneUse() || term->getParent() != sum.getParent()) continue;
    for (const std::string name :
         {"vmpyih", "vmpyihb", "vmpyiwb", "vmpyiwh", "vaslh", "vaslw", "vasrh", "vasrw"}) {
      Values arguments = argumentsOf(name, operands[side]);
      if (arguments.empty()) continue;
      arguments.insert(arguments.begin(), operands[1 - side]);
      return onRegisters(name + ".acc", arguments);
    }
  }
  return lanes.sized("vadd", operands);
}

Value applyBinary(const Instruction& instruction, int bits, const Values& x) {
  Builder& builder = *x[0].builder;
  const unsigned opcode = instruction.getOpcode();
  const Lanes lanes(
      builder, bits,
      opcode == Instruction::AShr || opcode == Instruction::SDiv || opcode == Instruction::SRem);
  const std::optional<int64_t> constant = splatConstant(instruction.getOperand(1));
  if (instruction.isShift()) {
    llvm::Value* count = llvm::getSplatValue(instruction.getOperand(1));
    return lanes.shift(opcode == Instruction::Shl, x[0],
                       count ? convert(kInt32, wrap(builder, count)) : x[1]);
  }
  if (instruction.isIntDivRem()) {
    if (constant.value_or(0) == 0) return {};
    const Value quotient = lanes.divide(x[0], llvm::APInt(bits, *constant, true));
    if (opcode == Instruction::SDiv || opcode == Instruction::UDiv) return quotient;
    return lanes.sized("vsub", {x[0], lanes.multiply(quotient, *constant)});
  }
  if (opcode == Instruction::Add) return add(instruction, lanes, x);
  if (opcode == Instruction::Sub) return lanes.sized("vsub", x);
  if (const auto first = splatConstant(instruction.getOperand(0))) return lanes.multiply(x[1], *first);
  return constant ? lanes.multiply(x[0], *constant) : lanes.multiply(x[0], x[1]);
}

Value applyIntrinsic(const llvm::IntrinsicInst& call, int bits, const Values& x) {
  Builder& builder = *x[0].builder;
  if (const auto* extremum = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&call))
    return Lanes(builder, bits, extremum->isSigned()).extremum(extremum->isMin(), x[0], x[1]);
  if (const auto* sum = llvm::dyn_cast<llvm::SaturatingInst>(&call)) {
    return Lanes(builder, bits, sum->isSigned())
        .typed(sum->getBinaryOp() == Instruction::Add ? "vadd" : "vsub", x, "sat");
  }
  const Lanes lanes(builder, bits, false);
  switch (call.getIntrinsicID()) {
    case llvm::Intrinsic::abs: return lanes.sized("vabs", {x[0]});
    case llvm::Intrinsic::ctpop: return lanes.countOnes(x[0]);
    case llvm::Intrinsic::ctlz: return lanes.countLeadingZeros(x[0]);
    default: return {};
  }
}

/// LLVM selects float instructions well for whole registers, and knows which the target's options allow.
Value applyToFloats(const Instruction& instruction, int bits, const Values& x) {
  Builder& builder = *x[0].builder;
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const llvm::Intrinsic::ID id = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
  const unsigned opcode = instruction.getOpcode();
  const Lanes lanes(builder, bits, false);
  const int64_t sign = int64_t{1} << (bits - 1);
  if (id == llvm::Intrinsic::fabs) return onRegisters("vand", {x[0], lanes.splat(sign - 1)});
  if (opcode == Instruction::FNeg) return onRegisters("vxor", {x[0], lanes.splat(sign)});
  const bool exists = opcode == Instruction::FAdd || opcode == Instruction::FSub ||
                      opcode == Instruction::FMul || id == llvm::Intrinsic::fmuladd ||
                      id == llvm::Intrinsic::minimumnum || id == llvm::Intrinsic::maximumnum;
  if (!exists || !builder.target().machine.hasFloatVectors) return {};
  llvm::IRBuilder<>& ir = builder.state().ir;
  llvm::Type* type =
      llvm::FixedVectorType::get(instruction.getType()->getScalarType(), kVectorBytes * 8 / bits);
  std::vector<llvm::Value*> operands;
  for (const Value& operand : x) operands.push_back(ir.CreateBitCast(operand.raw, type));
  llvm::Value* result = call ? ir.CreateIntrinsic(id, {type}, operands) : ir.CreateNAryOp(opcode, operands);
  return {&builder, ir.CreateBitCast(result, x[0].raw->getType()), kRegister};
}

}  // namespace

Value applyLanewise(const Instruction& instruction, int bits, const Values& operands) {
  if (llvm::isa<llvm::FreezeInst>(instruction)) return operands[0];
  if (llvm::isa<llvm::SelectInst>(instruction)) {
    return (operands[0].type.isVector() ? blend : select)(operands[0], operands[1], operands[2]);
  }
  if (instruction.isBitwiseLogicOp()) return combineBits(instruction, operands[0], operands[1]);
  const llvm::Value* first = instruction.getOperand(0);
  if (bits > 32 || laneBits(first) != bits) return {};
  if (first->getType()->isFPOrFPVectorTy()) return applyToFloats(instruction, bits, operands);
  if (const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&instruction))
    return compare(*comparison, bits, operands[0], operands[1]);
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction))
    return applyIntrinsic(*call, bits, operands);
  return instruction.isBinaryOp() ? applyBinary(instruction, bits, operands) : Value();
}

}  // namespace tirc::hexagon
