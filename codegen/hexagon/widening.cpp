// HVX widens a register into a pair that holds its even lanes and its odd lanes, and narrows such a pair
// back. Lanewise arithmetic does not care about that order, so it is kept until something does. A value's
// depth is the number of widenings that it is from its natural order.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

namespace pm = llvm::PatternMatch;
using llvm::Instruction;
using Values = Builder::Values;

int lanesOfRegister(DType type) { return kVectorBytes * 8 / type.bits; }
int stepsBetween(int narrowBits, int wideBits) { return wideBits == narrowBits * 2 ? 1 : 2; }
Value registerOf(Value x, int index) {
  return slice(x, index * lanesOfRegister(x.type), lanesOfRegister(x.type));
}

/// Applies an instruction that takes the high and then the low register to each pair.
Value eachPair(std::string_view name, DType result, int registers, Value pairs,
               std::optional<int> scalar = {}) {
  return inPieces({pairs}, 2 * lanesOfRegister(pairs.type), [&](const Values& pair) {
    Values x{registerOf(pair[0], 1), registerOf(pair[0], 0)};
    if (scalar) x.push_back(pairs.builder->integer(*scalar));
    return hvx(name, result, registers, x);
  });
}

Value swapMiddleRegisters(Value x) {
  return inPieces({x}, 4 * lanesOfRegister(x.type), [](const Values& four) {
    return concat(
        {registerOf(four[0], 0), registerOf(four[0], 2), registerOf(four[0], 1), registerOf(four[0], 3)});
  });
}

Value reorder(Value x, int from, int to) {
  if (from == to) return x;
  const int next = from < to ? from + 1 : from - 1;
  // At depth 2, the two registers of a pair at depth 1 come from different pairs.
  const bool isDeep = std::max(from, next) == 2;
  x = eachPair(from < to ? "vdealvdd" : "vshuffvdd", x.type, 2,
               isDeep && from < to ? swapMiddleRegisters(x) : x, -x.type.bits / 8);
  return reorder(isDeep && from > to ? swapMiddleRegisters(x) : x, next, to);
}

Value widen(Value x) {
  const std::string name = fmt::format("v{}{}", x.type.isSigned() ? "s" : "z", x.type.bits == 8 ? "b" : "h");
  return inPieces({x}, lanesOfRegister(x.type),
                  [&](const Values& one) { return hvx(name, x.type.withBits(x.type.bits * 2), 2, one); });
}

/// One term of a sum: a narrow vector times another, times a scalar, or alone.
struct Term {
  Value vector;
  Value factor;
};

class Selector {
 public:
  Selector(Builder& builder, llvm::Function& function) : builder_(builder), ir_(builder.state().ir) {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (Instruction& instruction : *block) order_.push_back(&instruction);
    }
  }

  /// Builds a reordered twin of each value beside it, and leaves whichever is not needed to be deleted.
  void run() {
    findDepths();
    for (const Instruction* instruction : order_) {
      if (depths_.contains(instruction) && isPartialSum(instruction)) partialSums_.insert(instruction);
    }
    for (Instruction* instruction : order_) {
      if (!depths_.contains(instruction)) continue;
      ir_.SetInsertPoint(instruction);
      llvm::Value* twin = select(*instruction);
      twins_[instruction] = twin;
    }
    for (Instruction* instruction : order_) {
      auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction);
      if (!phi || !depths_.contains(phi)) continue;
      for (llvm::BasicBlock* from : phi->blocks()) {
        ir_.SetInsertPoint(from->getTerminator());
        auto* twin = llvm::cast<llvm::PHINode>(twins_[phi]);
        // Two edges from one block must carry the same value.
        const bool isRepeat = twin->getBasicBlockIndex(from) >= 0;
        twin->addIncoming(isRepeat ? twin->getIncomingValueForBlock(from)
                                   : at(phi->getIncomingValueForBlock(from), depths_[phi]).raw,
                          from);
      }
    }
    std::vector<std::pair<Instruction*, llvm::Value*>> replacements;
    for (Instruction* instruction : order_) {
      // Where it is needed in natural order, an extension is one instruction as it stands.
      if (!depths_.contains(instruction) ||
          (isExtension(instruction) && !depths_.contains(instruction->getOperand(0)))) {
        continue;
      }
      ir_.SetInsertPoint(*instruction->getInsertionPointAfterDef());
      replacements.emplace_back(instruction, at(instruction, 0).raw);
    }
    for (const auto& [instruction, natural] : replacements) instruction->replaceAllUsesWith(natural);
  }

 private:
  static bool isExtension(const llvm::Value* value) {
    return llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value);
  }

  static bool isLanewise(const Instruction* instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(instruction);
    if (call) return llvm::isa<llvm::MinMaxIntrinsic>(call) || call->getIntrinsicID() == llvm::Intrinsic::abs;
    if (llvm::isa<llvm::SelectInst>(instruction)) return !instruction->getOperand(0)->getType()->isVectorTy();
    return llvm::isa<llvm::BinaryOperator, llvm::PHINode>(instruction);
  }

  /// Whether a cast's narrow side is whole registers.
  static bool isWhole(const llvm::Value* narrow) {
    return integerLanes(narrow) > 0 && integerLanes(narrow) * laneBits(narrow) % (kVectorBytes * 8) == 0;
  }

  /// Nothing for an instruction that is left as it is.
  std::optional<int> depthOf(const Instruction* instruction) const {
    if (integerLanes(instruction) == 0 || instruction->getNumOperands() == 0) return std::nullopt;
    const llvm::Value* source = instruction->getOperand(0);
    if (isExtension(instruction) && isWhole(source)) {
      return depths_.lookup(source) + stepsBetween(laneBits(source), laneBits(instruction));
    }
    if (llvm::isa<llvm::TruncInst>(instruction) && isWhole(instruction) && integerLanes(source) > 0) {
      const int steps = stepsBetween(laneBits(instruction), laneBits(source));
      return std::max(depths_.lookup(source) - steps, 0);
    }
    int depth = 0;
    for (const llvm::Value* operand : instruction->operands())
      depth = std::max(depth, depths_.lookup(operand));
    return depth > 0 && isLanewise(instruction) ? std::optional(depth) : std::nullopt;
  }

  void findDepths() {
    for (bool hasChanged = true; hasChanged;) {
      hasChanged = false;
      for (const Instruction* instruction : order_) {
        const std::optional<int> depth = depthOf(instruction);
        if (!depth || (depths_.contains(instruction) && depths_[instruction] == *depth)) continue;
        depths_[instruction] = *depth;
        hasChanged = true;
      }
    }
  }

  Value at(llvm::Value* value, int depth, bool isSigned = true) {
    if (llvm::getSplatValue(value)) return wrap(builder_, value, isSigned);
    return reorder(wrap(builder_, twins_.lookup_or(value, value), isSigned), depths_.lookup(value), depth);
  }

  /// `narrow` extended to `bits`, in the order of that depth.
  Value extended(Value narrow, int bits, int depth) {
    if (narrow.type.bits == bits) return at(narrow.raw, depth, narrow.type.isSigned());
    return widen(extended(narrow, bits / 2, depth - 1));
  }

  llvm::Value* select(Instruction& instruction) {
    const int depth = depths_[&instruction];
    if (isExtension(&instruction))
      return extended(extendedFrom(builder_, &instruction), laneBits(&instruction), depth).raw;
    if (llvm::isa<llvm::TruncInst>(instruction)) return truncate(instruction, depth).raw;
    if (llvm::isa<llvm::PHINode>(instruction)) return ir_.CreatePHI(instruction.getType(), 2);
    if (const Value total = sum(instruction, depth)) return total.raw;
    Instruction* twin = instruction.clone();
    for (llvm::Use& operand : twin->operands()) {
      if (operand->getType()->isVectorTy()) operand.set(at(operand, depth).raw);
    }
    return ir_.Insert(twin);
  }

  /// The vector that a value extends, brought to half the value's width, or null.
  Value halfWidth(llvm::Value* value, int depth) {
    const Value narrow = extendedFrom(builder_, value);
    if (!narrow || !depths_.contains(value) || depth < stepsBetween(narrow.type.bits, laneBits(value)))
      return {};
    return extended(narrow, laneBits(value) / 2, depth - 1);
  }

  /// The scalar that fills a vector, in half its width, or null. A constant is signed where it can be.
  Value narrowScalar(llvm::Value* value, bool prefersSigned) {
    const DType half = kInt8.withBits(laneBits(value) / 2);
    const DType types[] = {half, kUInt8.withBits(half.bits)};
    llvm::Value* scalar =
        llvm::getSplatValue(isExtension(value) ? llvm::cast<Instruction>(value)->getOperand(0) : value);
    if (!scalar) return {};
    const Bounds bounds = boundsOf(isExtension(value) ? value : scalar);
    for (const DType type : {types[prefersSigned ? 0 : 1], types[prefersSigned ? 1 : 0]}) {
      if (bounds.fit(type)) return convert(type, wrap(builder_, scalar, !llvm::isa<llvm::ZExtInst>(value)));
    }
    return {};
  }

  std::optional<Term> termOf(llvm::Value* value, int depth) {
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    const llvm::APInt* count = nullptr;
    if (pm::match(value, pm::m_Shl(pm::m_Value(a), pm::m_APInt(count))) && count->ult(7)) {
      b = llvm::ConstantInt::get(value->getType(), 1 << count->getZExtValue());
    } else if (!pm::match(value, pm::m_Mul(pm::m_Value(a), pm::m_Value(b)))) {
      const Value alone = halfWidth(value, depth);
      // There is no widening sum of signed bytes.
      return alone && alone.type.element() != kInt8 ? std::optional(Term{alone}) : std::nullopt;
    }
    if (narrowScalar(a, true)) std::swap(a, b);
    Term term{halfWidth(a, depth)};
    if (!term.vector) return std::nullopt;
    const DType type = term.vector.type;
    term.factor = narrowScalar(b, type.bits == 8 || type.isSigned());
    if (!term.factor) term.factor = halfWidth(b, depth);
    if (!term.factor) return std::nullopt;
    const bool takesScalar =
        type.element() == kUInt8 || (type.bits == 16 && type.element() == term.factor.type);
    if (!takesScalar) term.factor = repeat(term.factor, type.lanes);
    return term;
  }

  /// A scalar operand, which holds one factor for each lane of a word.
  Value wordOf(const Values& factors) {
    const int bits = factors[0].type.bits;
    Value word = builder_.constant(kUInt32, 0);
    for (size_t i = 0; i < factors.size(); ++i)
      word = word | (convert(kUInt32, bitsOf(factors[i])) << (i * bits));
    const int filled = bits * factors.size();
    return word * (filled == 8 ? 0x01010101 : 0x00010001);
  }

  /// `total` plus what a widening instruction gives for each register of `vectors`. `total` may be null.
  Value accumulate(Value total, const std::string& name, const Values& vectors, Value scalar = {}) {
    const DType narrow = vectors[0].type;
    const DType wide = kInt8.withBits(narrow.bits * 2);
    Values operands = vectors;
    if (total) operands.push_back(total);
    return inPieces(operands, lanesOfRegister(narrow), [&](const Values& x) {
      Values arguments(x.begin(), x.begin() + vectors.size());
      if (name.starts_with("vmpa")) arguments = {concat(arguments)};
      if (total) arguments.insert(arguments.begin(), x.back());
      if (scalar) arguments.push_back(scalar);
      return hvx(total ? name + ".acc" : name, wide, 2, arguments);
    });
  }

  Value addProduct(Value total, Term term) {
    if (!term.factor && !total) return signedBitsOf(widen(term.vector));
    if (!term.factor) term.factor = builder_.constant(term.vector.type.element(), 1);
    const bool isMixed = term.vector.type.isSigned() != term.factor.type.isSigned();
    const bool isBytes = term.vector.type.bits == 8;
    const std::string name = "vmpy" + (!isMixed ? suffixOf(term.vector.type) : isBytes ? "bus" : "hus");
    if (!term.factor.type.isVector()) return accumulate(total, name, {term.vector}, wordOf({term.factor}));
    // The mixed forms take the unsigned bytes, but the signed halfwords, first.
    if (isMixed && term.vector.type.isSigned() == isBytes) std::swap(term.vector, term.factor);
    return accumulate(total, isMixed && !isBytes ? name : name + "v", {term.vector, term.factor});
  }

  /// Two terms in one instruction, or null.
  Value addBoth(Value total, const Term& a, const Term& b) {
    const DType type = a.vector.type;
    if (type != b.vector.type) return {};
    if (!a.factor && !b.factor) {
      return accumulate(total, fmt::format("vadd{}{}", suffixOf(type), type.bits == 8 ? "h" : "w"),
                        {a.vector, b.vector});
    }
    const Value one = builder_.constant(kInt8, 1);
    const Values factors{a.factor ? a.factor : one, b.factor ? b.factor : one};
    if (type.element() != kUInt8 || factors[0].type != kInt8 || factors[1].type != kInt8) return {};
    return accumulate(total, "vmpabus", {a.vector, b.vector}, wordOf(factors));
  }

  static bool isAdd(const llvm::Value* value) {
    return pm::match(value, pm::m_Add(pm::m_Value(), pm::m_Value()));
  }

  /// Whether a sum is only a part of a larger one in the same block.
  static bool isPartialSum(const Instruction* value) {
    if (!isAdd(value) || !value->hasOneUse()) return false;
    const auto* user = llvm::cast<Instruction>(*value->user_begin());
    return isAdd(user) && user->getParent() == value->getParent() &&
           !(user->hasOneUse() && roundedBy(*user->user_begin()));
  }

  /// The value that a shift to the right rounds, where the half that is added first cannot wrap; or null.
  static llvm::Value* roundedBy(const llvm::Value* shift) {
    llvm::Value* sum = nullptr;
    llvm::Value* unrounded = nullptr;
    const llvm::APInt* count = nullptr;
    if (!pm::match(shift, pm::m_Shr(pm::m_Value(sum), pm::m_APInt(count))) || count->isZero() ||
        count->uge(laneBits(shift) / 2)) {
      return nullptr;
    }
    const int64_t half = int64_t{1} << (count->getZExtValue() - 1);
    if (!pm::match(sum, pm::m_Add(pm::m_Value(unrounded), pm::m_SpecificInt(half)))) return nullptr;
    const bool isSigned = llvm::isa<llvm::AShrOperator>(shift);
    const Bounds before = boundsOf(unrounded, isSigned);
    const DType type = (isSigned ? kInt8 : kUInt8).withBits(laneBits(shift));
    return Bounds{before.low, before.high + half}.fit(type) ? unrounded : nullptr;
  }

  void collectAddends(llvm::Value* value, std::vector<llvm::Value*>& addends) const {
    for (llvm::Value* operand : llvm::cast<Instruction>(value)->operands()) {
      if (partialSums_.contains(operand)) {
        collectAddends(operand, addends);
      } else {
        addends.push_back(operand);
      }
    }
  }

  /// A sum or product as a chain of widening multiply-accumulates, or null.
  Value sum(Instruction& root, int depth) {
    if (partialSums_.contains(&root)) return {};
    std::vector<llvm::Value*> addends;
    isAdd(&root) ? collectAddends(&root, addends) : addends.push_back(&root);
    std::vector<Term> terms;
    Value total;
    for (llvm::Value* addend : addends) {
      if (const std::optional<Term> term = termOf(addend, depth)) {
        terms.push_back(*term);
      } else if (addend == &root) {
        return {};
      } else {
        total = total ? total + at(addend, depth) : at(addend, depth);
      }
    }
    for (size_t i = 0; i < terms.size(); ++i) {
      const Value both = i + 1 < terms.size() ? addBoth(total, terms[i], terms[i + 1]) : Value();
      total = both ? both : addProduct(total, terms[i]);
      if (both) ++i;
    }
    return total;
  }

  /// Narrows `value` by half, saturating to `type`, with the shift and the rounding that come before.
  Value saturate(llvm::Value* value, DType type, int depth) {
    llvm::Value* shifted = value;
    const llvm::APInt* count = nullptr;
    const bool isLogical =
        type == kUInt8 && pm::match(value, pm::m_LShr(pm::m_Value(shifted), pm::m_APInt(count)));
    const bool shifts = isLogical || pm::match(value, pm::m_AShr(pm::m_Value(shifted), pm::m_APInt(count)));
    const int shift = shifts && count->ult(type.bits) ? count->getZExtValue() : 0;
    if (shift == 0) shifted = value;
    const bool isSigned = shift == 0 || !isLogical;
    llvm::Value* unrounded = shift > 0 ? roundedBy(value) : nullptr;
    const bool rounds = unrounded && !partialSums_.contains(unrounded);
    const Value wide = at(rounds ? unrounded : shifted, depth + 1, isSigned);
    const std::string name =
        fmt::format("vasr{}{}{}sat", suffixOf(wide.type), suffixOf(type), rounds ? "rnd" : "");
    return eachPair(name, type, 1, wide, shift);
  }

  Value truncate(Instruction& narrow, int depth) {
    llvm::Value* source = narrow.getOperand(0);
    const int bits = laneBits(&narrow);
    const int steps = stepsBetween(bits, laneBits(source));
    const Clamp clamp = clampOf(source);
    // Words in natural order are packed as they lie, which takes no shuffles.
    const bool isNatural = depths_.lookup(source) == 0;
    for (const DType type : {kUInt8.withBits(bits), kInt8.withBits(bits)}) {
      if (!clamp.saturatesTo(type)) continue;
      if (isNatural) {
        const Value wide = at(clamp.value, 0);
        const Value halves = steps == 1 ? wide : eachPair("vpackwh.sat", kInt16, 1, wide);
        return eachPair(fmt::format("vpack{}{}.sat", suffixOf(halves.type), suffixOf(type)), type, 1, halves);
      }
      if (steps == 1) return saturate(clamp.value, type, depth);
      return eachPair(fmt::format("vasrh{}sat", suffixOf(type)), type, 1,
                      saturate(clamp.value, kInt16, depth + 1), 0);
    }
    Value x = at(source, isNatural ? 0 : depth + steps);
    while (x.type.bits > bits) {
      const bool isWord = x.type.bits == 32;
      const char* name = isNatural ? (isWord ? "vpackeh" : "vpackeb") : (isWord ? "vshufeh" : "vshuffeb");
      x = eachPair(name, x.type.withBits(x.type.bits / 2), 1, x);
    }
    return x;
  }

  Builder& builder_;
  llvm::IRBuilder<>& ir_;
  std::vector<Instruction*> order_;
  llvm::DenseMap<const llvm::Value*, int> depths_;
  llvm::DenseMap<const llvm::Value*, llvm::Value*> twins_;
  llvm::DenseSet<const llvm::Value*> partialSums_;
};

}  // namespace

void selectWidening(Builder& builder, llvm::Function& function) { Selector(builder, function).run(); }

}  // namespace tirc::hexagon
