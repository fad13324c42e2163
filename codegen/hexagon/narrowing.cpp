#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

namespace pm = llvm::PatternMatch;
using llvm::Instruction;

/// Enough for the taps of a 5 x 5 filter.
constexpr int kMostBoundedValues = 128;

Bounds boundsOfType(int bits, bool isSigned) {
  const int64_t half = int64_t{1} << (bits - 1);
  return isSigned ? Bounds{-half, half - 1} : Bounds{0, 2 * half - 1};
}

/// The lanewise operator that an instruction is, if narrowing can keep its value.
Op operatorOf(const llvm::Value* value) {
  if (pm::match(value, pm::m_SMin(pm::m_Value(), pm::m_Value()))) return Op::Min;
  if (pm::match(value, pm::m_SMax(pm::m_Value(), pm::m_Value()))) return Op::Max;
  const auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(value);
  if (!binary) return Op::None;
  const int64_t count = splatConstant(binary->getOperand(1)).value_or(-1);
  const bool isShortShift = count >= 0 && count < 16;
  switch (binary->getOpcode()) {
    case Instruction::Add: return Op::Add;
    case Instruction::Sub: return Op::Sub;
    case Instruction::Mul: return Op::Mul;
    case Instruction::Shl: return isShortShift ? Op::ShiftLeft : Op::None;
    case Instruction::AShr: return isShortShift ? Op::ShiftRight : Op::None;
    default: return Op::None;
  }
}

/// Without wrapping.
Bounds exactBounds(Op op, Bounds a, Bounds b) {
  switch (op) {
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Sub: return {a.low - b.high, a.high - b.low};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::ShiftLeft: return {a.low << b.low, a.high << b.low};
    case Op::ShiftRight: return {a.low >> b.low, a.high >> b.low};
    default: {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
  }
}

Bounds boundsAt(const llvm::Value* value, bool isSigned, int& budget) {
  const Bounds all = boundsOfType(laneBits(value), isSigned);
  const auto orAll = [&](Bounds bounds) {
    return bounds.low >= all.low && bounds.high <= all.high ? bounds : all;
  };
  if (const auto constant = splatConstant(value)) return orAll({*constant, *constant});
  const auto* user = llvm::dyn_cast<Instruction>(value);
  if (!user || --budget < 0) return all;
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(user)) {
    return orAll(boundsAt(user->getOperand(0), llvm::isa<llvm::SExtInst>(user), budget));
  }
  if (user->getOpcode() == Instruction::LShr) {
    const int64_t count = std::clamp<int64_t>(splatConstant(user->getOperand(1)).value_or(0), 0, 31);
    return orAll({0, boundsAt(user->getOperand(0), false, budget).high >> count});
  }
  const Op op = operatorOf(user);
  if (op == Op::None) return all;
  const bool readsSigned = isSigned || op == Op::Min || op == Op::Max || op == Op::ShiftRight;
  const Bounds a = boundsAt(user->getOperand(0), readsSigned, budget);
  const Bounds b = boundsAt(user->getOperand(1), readsSigned, budget);
  return op == Op::Mul && std::min(a.high, b.high) >= int64_t{1} << 31 ? all : orAll(exactBounds(op, a, b));
}

class Narrower {
 public:
  explicit Narrower(Builder& builder) : builder_(builder) {}

  /// A cheaper equal of the instruction, or null.
  Value rewrite(Instruction& instruction) {
    const DType type = wrap(builder_, &instruction).type;
    Value narrow;
    if (llvm::isa<llvm::TruncInst>(instruction)) {
      narrow = extendedFrom(builder_, instruction.getOperand(0));
      if (!narrow) narrow = saturatingSum(instruction.getOperand(0), type.bits);
    } else {
      narrow = average(instruction);
      if (!narrow && type.bits == 16) narrow = distributed(instruction);
      if (!narrow && type.bits == 32) narrow = inHalfwords(instruction);
    }
    return narrow ? convert(type, narrow) : Value();
  }

 private:
  /// Two values that are extended from one type.
  std::optional<std::pair<Value, Value>> narrowPair(llvm::Value* a, llvm::Value* b) {
    const Value left = extendedFrom(builder_, a);
    const Value right = extendedFrom(builder_, b);
    return left && right && left.type == right.type ? std::optional(std::pair(left, right)) : std::nullopt;
  }

  /// A constant, or an extension of something no wider than 16 bits, as a halfword. It may wrap.
  Value asHalfword(llvm::Value* value, DType type) {
    if (llvm::isa<llvm::Constant>(value)) return convert(type, wrap(builder_, value));
    const Value narrow = extendedFrom(builder_, value);
    return narrow ? convert(type, narrow) : Value();
  }

  Value inHalfwords(Instruction& wide) {
    const Op op = operatorOf(&wide);
    if (op == Op::None) return {};
    // Sums and products are right in their low bits whatever their operands lose.
    const bool wraps = op != Op::Min && op != Op::Max && op != Op::ShiftRight;
    for (const DType type : {kInt16, kUInt16}) {
      const bool operandsFit =
          boundsOf(wide.getOperand(0)).fit(type) && boundsOf(wide.getOperand(1)).fit(type);
      if (wraps ? !boundsOf(&wide).fit(type) : !operandsFit) continue;
      const Value a = asHalfword(wide.getOperand(0), type);
      const Value b = asHalfword(wide.getOperand(1), type);
      if (!a || !b) return {};
      return instruction(op, a, b);
    }
    return {};
  }

  /// A multiple of a weighted sum of bytes as one such sum, which takes an instruction for every two terms.
  Value distributed(Instruction& product) {
    llvm::Value* sum = nullptr;
    const llvm::APInt* factor = nullptr;
    if (!pm::match(&product, pm::m_c_Mul(pm::m_Value(sum), pm::m_APInt(factor))) ||
        operatorOf(sum) != Op::Add)
      return {};
    return scaled(sum, factor->getSExtValue());
  }

  Value scaled(llvm::Value* value, int64_t factor) {
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    const llvm::APInt* weight = nullptr;
    if (!llvm::isInt<8>(factor)) return {};
    if (pm::match(value, pm::m_c_Mul(pm::m_Value(a), pm::m_APInt(weight))))
      return scaled(a, factor * weight->getSExtValue());
    if (llvm::isa<llvm::ZExtInst>(value)) return wrap(builder_, value) * factor;
    if (!pm::match(value, pm::m_OneUse(pm::m_Add(pm::m_Value(a), pm::m_Value(b))))) return {};
    const Value left = scaled(a, factor);
    const Value right = left ? scaled(b, factor) : Value();
    return right ? left + right : Value();
  }

  /// `(a + b) >> 1` or `(a + b + 1) >> 1` of extended values.
  Value average(Instruction& shift) {
    llvm::Value* sum = nullptr;
    if (!pm::match(&shift, pm::m_Shr(pm::m_Value(sum), pm::m_One()))) return {};
    llvm::Value* inner = nullptr;
    const bool rounds = pm::match(sum, pm::m_Add(pm::m_Value(inner), pm::m_One()));
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    if (!pm::match(rounds ? inner : sum, pm::m_Add(pm::m_Value(a), pm::m_Value(b)))) return {};
    const auto pair = narrowPair(a, b);
    if (!pair || pair->first.type.bytes() % kVectorBytes != 0) return {};
    const DType type = pair->first.type;
    if (type.isSigned() && shift.getOpcode() == Instruction::LShr) return {};
    const std::string name = fmt::format("vavg{}{}", suffixOf(type), rounds ? "rnd" : "");
    return inPieces({pair->first, pair->second}, kVectorBytes * 8 / type.bits,
                    [&](const Builder::Values& x) { return hvx(name, type, 1, x); });
  }

  Value saturatingSum(llvm::Value* clamped, int bits) {
    const Clamp clamp = clampOf(clamped);
    const Op op = operatorOf(clamp.value);
    if (op != Op::Add && op != Op::Sub) return {};
    const auto* sum = llvm::cast<Instruction>(clamp.value);
    const auto pair = narrowPair(sum->getOperand(0), sum->getOperand(1));
    if (!pair || pair->first.type.bits != bits || !clamp.saturatesTo(pair->first.type)) return {};
    const DType type = pair->first.type;
    const std::string name =
        fmt::format("llvm.{}{}.sat", type.isSigned() ? "s" : "u", op == Op::Add ? "add" : "sub");
    return builder_.intrinsic(name, type, {pair->first, pair->second});
  }

  Builder& builder_;
};

}  // namespace

Value extendedFrom(Builder& builder, llvm::Value* value) {
  if (!llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value)) return {};
  llvm::Value* source = llvm::cast<Instruction>(value)->getOperand(0);
  return laneBits(source) >= 8 ? wrap(builder, source, llvm::isa<llvm::SExtInst>(value)) : Value();
}

std::optional<int64_t> splatConstant(const llvm::Value* value) {
  const llvm::APInt* number = nullptr;
  return pm::match(value, pm::m_APInt(number)) ? std::optional(number->getSExtValue()) : std::nullopt;
}

Bounds boundsOf(const llvm::Value* value, bool isSigned) {
  int budget = kMostBoundedValues;
  return boundsAt(value, isSigned, budget);
}

Clamp clampOf(llvm::Value* value) {
  Clamp clamp{value, boundsOfType(laneBits(value), true)};
  const llvm::APInt* limit = nullptr;
  for (llvm::Value* inner = nullptr;; clamp.value = inner) {
    const bool isUpper = pm::match(clamp.value, pm::m_c_SMin(pm::m_Value(inner), pm::m_APInt(limit))) ||
                         (pm::match(clamp.value, pm::m_c_UMin(pm::m_Value(inner), pm::m_APInt(limit))) &&
                          limit->isNonNegative() && boundsOf(inner).low >= 0);
    if (!isUpper && !pm::match(clamp.value, pm::m_c_SMax(pm::m_Value(inner), pm::m_APInt(limit))))
      return clamp;
    (isUpper ? clamp.limits.high : clamp.limits.low) =
        std::clamp(limit->getSExtValue(), clamp.limits.low, clamp.limits.high);
  }
}

bool Clamp::saturatesTo(DType type) const {
  const Bounds bounds = boundsOf(value);
  const Bounds wanted = boundsOfType(type.bits, type.isSigned());
  return std::max(bounds.low, limits.low) == std::max(bounds.low, wanted.low) &&
         std::min(bounds.high, limits.high) == std::min(bounds.high, wanted.high);
}

void narrowArithmetic(Builder& builder, llvm::Function& function) {
  Narrower narrower(builder);
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
    for (Instruction& instruction : *block) {
      if (integerLanes(&instruction) < kVectorBytes / 2 || llvm::isa<llvm::PHINode>(instruction)) continue;
      builder.state().ir.SetInsertPoint(&instruction);
      if (const Value better = narrower.rewrite(instruction)) instruction.replaceAllUsesWith(better.raw);
    }
  }
}

}  // namespace tirc::hexagon
