#include "tirc/codegen/builder/value.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "tirc/codegen/builder/state.h"

namespace tirc {
namespace {

llvm::IRBuilder<>& irOf(Value x) { return x.builder->state().ir; }

llvm::Type* arithmeticType(Builder& builder, DType type) {
  TIRC_CHECK(type.code != TypeCode::BFloat);
  return builder.state().arithmeticTypeOf(type);
}

llvm::Value* operand(Value x) { return irOf(x).CreateBitCast(x.raw, arithmeticType(*x.builder, x.type)); }

Value result(Value source, llvm::Value* raw, DType type) {
  return {source.builder, irOf(source).CreateBitCast(raw, source.builder->state().typeOf(type)), type};
}

llvm::CmpInst::Predicate predicateOf(Op op, DType type) {
  using Cmp = llvm::CmpInst;
  const auto pick = [&](Cmp::Predicate real, Cmp::Predicate whole) {
    if (type.isFloat()) return real;
    return type.isSigned() ? llvm::ICmpInst::getSignedPredicate(whole) : whole;
  };
  switch (op) {
    case Op::Eq: return pick(Cmp::FCMP_OEQ, Cmp::ICMP_EQ);
    case Op::Ne: return pick(Cmp::FCMP_UNE, Cmp::ICMP_NE);
    case Op::Lt: return pick(Cmp::FCMP_OLT, Cmp::ICMP_ULT);
    case Op::Le: return pick(Cmp::FCMP_OLE, Cmp::ICMP_ULE);
    case Op::Gt: return pick(Cmp::FCMP_OGT, Cmp::ICMP_UGT);
    default: return pick(Cmp::FCMP_OGE, Cmp::ICMP_UGE);
  }
}

llvm::Instruction::BinaryOps opcodeOf(Op op, DType type) {
  using Inst = llvm::Instruction;
  const bool isFloat = type.isFloat();
  const bool isSigned = type.isSigned();
  switch (op) {
    case Op::Add: return isFloat ? Inst::FAdd : Inst::Add;
    case Op::Sub: return isFloat ? Inst::FSub : Inst::Sub;
    case Op::Mul: return isFloat ? Inst::FMul : Inst::Mul;
    case Op::Div: return isFloat ? Inst::FDiv : isSigned ? Inst::SDiv : Inst::UDiv;
    case Op::Mod: return isSigned ? Inst::SRem : Inst::URem;
    case Op::BitAnd: return Inst::And;
    case Op::BitOr: return Inst::Or;
    case Op::BitXor: return Inst::Xor;
    case Op::ShiftLeft: return Inst::Shl;
    case Op::ShiftRight: return isSigned ? Inst::AShr : Inst::LShr;
    default: internalError("an operator that is not one instruction");
  }
}

Value floatIntrinsic(llvm::Intrinsic::ID id, Value x) {
  return result(x, irOf(x).CreateUnaryIntrinsic(id, operand(x)), x.type);
}

llvm::Value* asVector(Value x) {
  if (x.type.isVector()) return x.raw;
  return irOf(x).CreateInsertElement(llvm::FixedVectorType::get(x.raw->getType(), 1), x.raw, uint64_t{0});
}

/// The operand of earlier shuffles that the selection takes whole, or null.
llvm::Value* earlierVector(llvm::Value* vector, std::vector<int> selection) {
  while (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(vector)) {
    const int width = llvm::cast<llvm::FixedVectorType>(shuffle->getOperand(0)->getType())->getNumElements();
    int side = -1;
    for (int& lane : selection) {
      lane = lane >= 0 && lane < shuffle->getShuffleMask().size() ? shuffle->getMaskValue(lane) : -1;
      if (lane < 0 || (side >= 0 && lane / width != side)) return nullptr;
      side = lane / width;
      lane %= width;
    }
    vector = shuffle->getOperand(side);
    if (llvm::ShuffleVectorInst::isIdentityMask(selection, width)) return vector;
  }
  return nullptr;
}

}  // namespace

Value Value::like(Literal number) const { return builder->constant(type, number); }

Value instruction(Op op, Value a, Value b) {
  TIRC_CHECK(a.type == b.type);
  llvm::IRBuilder<>& ir = irOf(a);
  if (op == Op::Min || op == Op::Max) {
    using namespace llvm::Intrinsic;
    const ID id = a.type.isSigned() ? (op == Op::Min ? smin : smax) : (op == Op::Min ? umin : umax);
    return {a.builder, ir.CreateBinaryIntrinsic(id, a.raw, b.raw), a.type};
  }
  llvm::Value* left = operand(a);
  llvm::Value* right = operand(b);
  if (isComparison(op)) {
    return {a.builder, ir.CreateCmp(predicateOf(op, a.type), left, right), kBool.withLanes(a.lanes())};
  }
  return result(a, ir.CreateBinOp(opcodeOf(op, a.type), left, right), a.type);
}

Value withoutOverflow(Op op, Value a, Value b) {
  llvm::IRBuilder<>& ir = irOf(a);
  return {a.builder, op == Op::Add ? ir.CreateNSWAdd(a.raw, b.raw) : ir.CreateNSWMul(a.raw, b.raw), a.type};
}

Value operator-(Value x) {
  return x.type.isFloat() ? result(x, irOf(x).CreateFNeg(operand(x)), x.type) : 0 - x;
}

Value operator~(Value x) { return {x.builder, irOf(x).CreateNot(x.raw), x.type}; }

Value select(Value condition, Value then, Value otherwise) {
  TIRC_CHECK(then.type == otherwise.type);
  return {then.builder, irOf(then).CreateSelect(condition.raw, then.raw, otherwise.raw), then.type};
}

Value mulAdd(Value a, Value b, Value c) { return a.builder->intrinsic("llvm.fmuladd", a.type, {a, b, c}); }
Value abs(Value x) { return floatIntrinsic(llvm::Intrinsic::fabs, x); }
Value sqrt(Value x) { return floatIntrinsic(llvm::Intrinsic::sqrt, x); }

Value isNan(Value x) {
  llvm::Value* number = operand(x);
  return {x.builder, irOf(x).CreateFCmpUNO(number, number), kBool.withLanes(x.lanes())};
}

Value frozen(Value x) {
  return llvm::isa<llvm::Constant>(x.raw) ? x : Value{x.builder, irOf(x).CreateFreeze(x.raw), x.type};
}

Value convert(DType element, Value x) {
  const DType type = element.withLanes(x.lanes());
  if (type == x.type) return x;
  llvm::Type* to = arithmeticType(*x.builder, type);
  llvm::Value* from = operand(x);
  const auto opcode = llvm::CastInst::getCastOpcode(from, x.type.isSigned(), to, type.isSigned());
  return result(x, irOf(x).CreateCast(opcode, from, to), type);
}

Value reinterpret(DType element, Value x) {
  const int64_t bits = int64_t{x.type.bits} * x.lanes();
  TIRC_CHECK(bits % element.bits == 0);
  const auto* earlier = llvm::dyn_cast<llvm::BitCastInst>(x.raw);
  return result(x, earlier ? earlier->getOperand(0) : x.raw, element.withLanes(bits / element.bits));
}

Value bitsOf(Value x) { return reinterpret(kUInt8.withBits(x.type.bits), x); }
Value signedBitsOf(Value x) { return reinterpret(kInt8.withBits(x.type.bits), x); }

Value pickLanes(Value a, Value b, const std::vector<int>& selection) {
  llvm::IRBuilder<>& ir = irOf(a);
  const DType type = a.type.withLanes(selection.size());
  if (selection.size() == 1) {
    const int lane = std::max(selection[0], 0);
    const Value source = lane < a.lanes() ? a : b;
    if (!source.type.isVector()) return source;
    return {a.builder, ir.CreateExtractElement(source.raw, lane % a.lanes()), type};
  }
  if (type == a.type && llvm::ShuffleVectorInst::isIdentityMask(selection, a.lanes()) &&
      *std::max_element(selection.begin(), selection.end()) < a.lanes()) {
    return a;
  }
  if (!a.type.isVector() && !b) return {a.builder, ir.CreateVectorSplat(type.lanes, a.raw), type};
  if (llvm::Value* part = b && !llvm::isa<llvm::Constant>(b.raw) ? nullptr : earlierVector(a.raw, selection))
    return {a.builder, part, type};
  llvm::Value* first = asVector(a);
  llvm::Value* second = b ? asVector(b) : llvm::PoisonValue::get(first->getType());
  return {a.builder, ir.CreateShuffleVector(first, second, selection), type};
}

std::optional<std::vector<int64_t>> constantLanes(Value x) {
  const auto* whole = llvm::dyn_cast<llvm::Constant>(x.raw);
  if (!whole || x.type.isFloat()) return std::nullopt;
  std::vector<int64_t> lanes;
  for (int lane = 0; lane < x.lanes(); ++lane) {
    const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(
        x.type.isVector() ? whole->getAggregateElement(lane) : whole);
    if (!number) return std::nullopt;
    lanes.push_back(x.type.isSigned() ? number->getSExtValue() : number->getZExtValue());
  }
  return lanes;
}

Value splatOf(Value x) {
  llvm::Value* scalar = x.type.isVector() ? llvm::getSplatValue(x.raw) : x.raw;
  return {x.builder, scalar, x.type.element()};
}

std::optional<double> constantReal(Value x) {
  const auto* whole = llvm::dyn_cast<llvm::Constant>(x.raw);
  if (whole && x.type.isVector()) whole = whole->getSplatValue();
  const auto* number = llvm::dyn_cast_or_null<llvm::ConstantFP>(whole);
  return number ? std::optional(number->getValueAPF().convertToDouble()) : std::nullopt;
}

}  // namespace tirc
