// What is selected while emitting. Patterns that span statements wait for select_hvx.cpp.

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <limits>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/backend.h"
#include "tirc/codegen/hexagon/soft_float.h"
#include "tirc/ir/build.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

/// The vector that is every lane of `expr` from `first` on, `step` apart, if no shuffle is needed to get it.
Expr everyNthLane(const Expr& expr, int first, int step) {
  const int lanes = expr.type().lanes / step;
  if (expr.op() == Op::Broadcast && !expr[0].type().isVector()) return broadcast(expr[0], lanes);
  if (expr.op() != Op::Shuffle) return {};
  const std::vector<int>& selection = expr.as<Call>()->selection;
  int start = 0;
  for (const Expr& operand : expr.operands()) {
    const auto isInPlace = [&](int lane) { return selection[first + lane * step] == start + lane; };
    if (operand.type().lanes == lanes && llvm::all_of(llvm::seq(lanes), isInPlace)) return operand;
    start += operand.type().lanes;
  }
  return {};
}

/// The same for a shuffle, unless it repeats one word, which a dot instruction takes as it is.
Expr shuffledTerm(const Expr& expr, int first, int step) {
  if (expr.op() != Op::Shuffle) return {};
  const std::vector<int>& selection = expr.as<Call>()->selection;
  if (std::equal(selection.begin() + step, selection.end(), selection.begin())) return {};
  std::vector<int> picked;
  for (size_t lane = first; lane < selection.size(); lane += step) picked.push_back(selection[lane]);
  return shuffle(expr.operands(), picked);
}

/// A dot product whose operands must both be interleaved first is cheaper as widening multiplies.
Value sumOfProducts(const Expr& dot, Callback<Value(const Expr&)> emit) {
  const int terms = dot[1].type().lanes / dot.type().lanes;
  if (dot.type().lanes * dot[1].type().bits % (kVectorBytes * 8) != 0) return {};
  std::vector<std::pair<Expr, Expr>> products;
  for (int term = 0; term < terms; ++term) {
    Expr left = everyNthLane(dot[1], term, terms);
    Expr right = everyNthLane(dot[2], term, terms);
    if (left && !right && left.op() != Op::Broadcast) right = shuffledTerm(dot[2], term, terms);
    if (right && !left && right.op() != Op::Broadcast) left = shuffledTerm(dot[1], term, terms);
    if ((left && uniformConstant(left) == 0) || (right && uniformConstant(right) == 0)) continue;
    if (!left || !right) return {};
    products.emplace_back(left, right);
  }
  Value sum = emit(dot[0]);
  for (const auto& [left, right] : products) {
    const Value factor = convert(sum.type, emit(left));
    sum = sum + factor * convert(sum.type, emit(right));
  }
  return sum;
}

/// One load that equals a shuffle which only joins loads of adjacent runs, or null.
Expr joinedLoad(const Expr& shuffle) {
  const auto startOf = [](const Expr& part) -> std::optional<std::pair<Expr, int64_t>> {
    const auto* read = part.as<Load>();
    const Expr index = read && part.operands().size() == 1 ? part[0] : Expr();
    if (!index || index.op() != Op::Ramp || !index[1].is(1) || index[0].type().isVector())
      return std::nullopt;
    const Expr& start = index[0];
    if (start.constant()) return std::pair(intImm(0), *start.constant());
    return start.op() == Op::Add && start[1].constant() ? std::pair(start[0], *start[1].constant())
                                                        : std::pair(start, int64_t{0});
  };
  const auto first = startOf(shuffle[0]);
  if (!first || !llvm::equal(shuffle.as<Call>()->selection, llvm::seq<int>(shuffle.type().lanes))) return {};
  const Buffer& buffer = shuffle[0].as<Load>()->buffer;
  int lanes = 0;
  for (const Expr& part : shuffle.operands()) {
    const auto start = startOf(part);
    if (!start || part.as<Load>()->buffer != buffer || !equal(start->first, first->first) ||
        start->second != first->second + lanes)
      return {};
    lanes += part.type().lanes;
  }
  if (lanes != shuffle.type().lanes || buffer->type.isVector()) return {};
  return load(buffer, {ramp(shuffle[0][0][0], shuffle[0][0][1], lanes)});
}

class HvxInstructions : public Instructions {
 public:
  explicit HvxInstructions(Builder& builder) : builder_(builder) {}

  Value select(const Expr& expr, Callback<Value(const Expr&)> emit) const override {
    if (expr.op() == Op::WideningDot) return sumOfProducts(expr, emit);
    if (const Expr joined = expr.op() == Op::Shuffle ? joinedLoad(expr) : Expr()) return emit(joined);
    const Value product = multiplyFixedPoint(expr, emit);
    return product ? product : inOneLaneLoop(builder_, expr, emit);
  }

  Value dot(Value sum, Value a, Value b) const override {
    const int terms = a.lanes() / sum.lanes();
    const bool areBytes = terms == 4 && a.type.bits == 8 && b.type.bits == 8;
    const auto fitsInt16 = [](Value x) { return x.type.bits == 8 || x.type.element() == kInt16; };
    if (sum.lanes() <= kMostScalarLanes || !(areBytes || (terms == 2 && fitsInt16(a) && fitsInt16(b))))
      return {};
    if (!areBytes) {
      return inPieces({sum, convert(kInt16, a), convert(kInt16, b)}, kWordLanes,
                      [&](const Values& x) { return dotOfHalfwords(x[0], x[1], x[2]); });
    }
    if (wordOf(a)) std::swap(a, b);
    if (const Value word = wordOf(b)) {
      return inPieces({sum, a}, kWordLanes,
                      [&](const Values& x) { return dotWithWord(x[0], x[1], word, b.type.isSigned()); });
    }
    if (a.type.isSigned()) std::swap(a, b);
    const char* name = a.type.isSigned()   ? "vrmpybv.acc"
                       : b.type.isSigned() ? "vrmpybusv.acc"
                                           : "vrmpyubv.acc";
    return inPieces({sum, a, b}, kWordLanes, [&](const Values& x) { return hvx(name, sum.type, 1, x); });
  }

  Value extremum(Op op, Value a, Value b) const override {
    if (!isFloatVector(a.type)) return {};
    return builder_.intrinsic(op == Op::Min ? "llvm.minimumnum" : "llvm.maximumnum", a.type, {a, b});
  }

  Value maths(Op op, Value x, Value y) const override {
    const bool applies = x.type.element() == kFloat32 && x.lanes() > kMostScalarLanes && hasVectorMaths(op);
    return applies ? applyVectorMaths(op, x, y) : Value();
  }

  bool loopsOverLanes(Op op, DType type) const override {
    if (type.lanes <= kMostScalarLanes) return false;
    if (type.isFloat()) {
      // A float16 is widened for what only float32 has, which without float vectors is a loop as well.
      const bool hasBits =
          type.code == TypeCode::Float && type.bits <= 32 && (op != Op::Cast || type.bits == 32);
      const bool isInIntegers = isComparison(op) || op == Op::IsNan || op == Op::Abs || op == Op::Min ||
                                op == Op::Max || op == Op::Cast || hasVectorMaths(op);
      return !(hasBits && isInIntegers) && !(isFloatVector(type) && (isArithmetic(op) || op == Op::Cast));
    }
    return type.bits == 64 || (op >= Op::Div && op <= Op::FloorMod) || op == Op::QMultiplyShift ||
           op == Op::QMultiplyShiftPerAxis;
  }

  bool convertsHalf(DType type) const override { return isFloatVector(type); }
  bool computesHalf(Op op, DType type) const override {
    return type.lanes > kMostScalarLanes && (isComparison(op) || (isFloatVector(type) && isArithmetic(op)));
  }
  bool fuses(DType type) const override { return type == kFloat32; }
  bool masksLoads(DType type) const override { return type.lanes > kMostScalarLanes; }

 private:
  bool isFloatVector(DType type) const {
    return builder_.target().machine.hasFloatVectors && type.code == TypeCode::Float && type.bits <= 32 &&
           type.lanes > kMostScalarLanes;
  }

  static bool isArithmetic(Op op) { return (op >= Op::Add && op <= Op::Mul) || op == Op::MulAdd; }

  /// The four bytes that a vector repeats, or null.
  static Value wordOf(Value bytes) { return splatOf(reinterpret(kInt32, bytes)); }

  /// `vrmpy` is twice as fast with four bytes of a scalar register, but its vector must then be unsigned. A
  /// signed one is raised by 128, and a tile's vectors share the product that takes this back.
  static Value dotWithWord(Value sum, Value bytes, Value word, bool isWordSigned) {
    const std::string name = isWordSigned ? "vrmpybus" : "vrmpyub";
    if (bytes.type.isUnsigned()) return hvx(name + ".acc", sum.type, 1, {sum, bytes, word});
    const Value raise = bytes.like(0x80);
    const Value raised = hvx(name + ".acc", sum.type, 1, {sum, bytes ^ raise, word});
    return raised - hvx(name, sum.type, 1, {raise, word});
  }

  Value multiplyFixedPoint(const Expr& expr, Callback<Value(const Expr&)> emit) const {
    if (expr.op() != Op::QMultiplyShift || expr.type().element() != kInt32 ||
        expr.type().lanes < kWordLanes / 2) {
      return {};
    }
    // The instruction saturates where both factors are the lowest int32, so one must be known not to be.
    constexpr int64_t kLowest = std::numeric_limits<int32_t>::min();
    const int64_t shift = uniformConstant(expr[3]).value_or(1);
    if (uniformConstant(expr[1]).value_or(kLowest) == kLowest || uniformConstant(expr[2]) != 31 ||
        shift > 0 || shift < -31) {
      return {};
    }
    const Value x = emit(expr[0]);
    return multiplyQ31(x, repeat(emit(expr[1]), x.lanes()), -shift);
  }

  /// `vdmpy` of two halfword vectors saturates, so the even and odd products are added as words.
  static Value dotOfHalfwords(Value sum, Value a, Value b) {
    const Value products = hvx("vmpyhv.acc", sum.type, 2, {concat({sum, sum.like(0)}), a, b});
    const Value even = slice(products, 0, kWordLanes);
    return even + slice(products, kWordLanes, kWordLanes);
  }

  Builder& builder_;
};

}  // namespace

std::string intrinsicName(std::string_view name) { return fmt::format("llvm.hexagon.V6.{}.128B", name); }

Value hvx(std::string_view name, DType element, int registers, const Builder::Values& arguments) {
  const DType type = element.withLanes(registers * kVectorBytes * 8 / element.bits);
  return arguments[0].builder->intrinsic(intrinsicName(name), type, arguments);
}

std::unique_ptr<Instructions> makeInstructions(Builder& builder) {
  return std::make_unique<HvxInstructions>(builder);
}

}  // namespace tirc::hexagon
