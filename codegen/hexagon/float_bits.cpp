// HVX's float comparisons do not know NaN, and it converts to and from integers only from v73 on. Integer
// instructions do both exactly.

#include <llvm/IR/InstIterator.h>

#include "tirc/codegen/hexagon/soft_float.h"
#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

using llvm::Instruction;

Value bitsOfFloats(Builder& builder, llvm::Value* floats) {
  auto* type = llvm::cast<llvm::VectorType>(floats->getType());
  return wrap(builder, builder.state().ir.CreateBitCast(floats, llvm::VectorType::getInteger(type)));
}

/// A predicate's bits say whether it holds for equal, greater, less and unordered operands.
Value compare(llvm::CmpInst::Predicate predicate, Value a, Value b) {
  using Cmp = llvm::CmpInst;
  if ((predicate & Cmp::FCMP_UNO) != 0) return ~compare(Cmp::getInversePredicate(predicate), a, b);
  const int64_t largest = (int64_t{1} << (a.type.bits - 1)) - 1;
  const int64_t infinity = a.type.bits == 16 ? 0x7c00 : 0x7f800000;
  const Value areNumbers = maxOf(a & largest, b & largest) < infinity + 1;
  if (predicate == Cmp::FCMP_ORD) return areNumbers;
  const auto rank = [&](Value x) { return select(x < 0, -(x & largest), x); };
  constexpr Op kOrders[] = {Op::Eq, Op::Gt, Op::Ge, Op::Lt, Op::Le, Op::Ne};
  const Value left = rank(a);
  return areNumbers & instruction(kOrders[predicate - Cmp::FCMP_OEQ], left, rank(b));
}

Value toFloat(Value x) {
  const Value word = convert(x.type.withBits(32), x);
  const Value magnitude = word.type.isSigned() ? select(word < 0, -word, word) : word;
  const Value number = scaledToFloat(bitsOf(magnitude), signedBitsOf(word).like(0));
  return word.type.isSigned() ? withSignOf(number, word) : number;
}

/// The number fits in 32 bits.
Value toInteger(Value bits) {
  const Value drop = (127 + 31) - ((bits >> 23) & 0xff);
  const Value digits = bitsOf(bits << 8) | 0x80000000;
  const Value magnitude = select(drop > 31, bits.like(0), signedBitsOf(digits >> bitsOf(drop & 31)));
  return select(bits < 0, -magnitude, magnitude);
}

/// Null for an instruction that stays as it is.
Value inIntegers(Builder& builder, Instruction& original) {
  llvm::Value* first = original.getOperand(0);
  if (laneBits(first) > 32 || laneBits(&original) > 32) return {};
  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&original))
    return compare(comparison->getPredicate(), bitsOfFloats(builder, first),
                   bitsOfFloats(builder, original.getOperand(1)));
  if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(original) && laneBits(first) == 32)
    return convert(kInt8.withBits(laneBits(&original)), toInteger(bitsOfFloats(builder, first)));
  if (!llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(original) || laneBits(&original) != 32) return {};
  return toFloat(wrap(builder, first, llvm::isa<llvm::SIToFPInst>(original)));
}

}  // namespace

void expandFloats(Builder& builder, llvm::Function& function) {
  llvm::IRBuilder<>& ir = builder.state().ir;
  for (Instruction& original : llvm::instructions(function)) {
    if (!original.getType()->isVectorTy() || lanesOf(&original) <= kMostScalarLanes) continue;
    if (!llvm::isa<llvm::FCmpInst, llvm::CastInst>(original)) continue;
    ir.SetInsertPoint(&original);
    if (const Value twin = inIntegers(builder, original))
      original.replaceAllUsesWith(ir.CreateBitCast(twin.raw, original.getType()));
  }
}

}  // namespace tirc::hexagon
