// What is selected while emitting. Patterns that span statements wait for select_hvx.cpp.

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <limits>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/backend.h"
#include "tirc/ir/build.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

std::optional<int64_t> uniformConstant(const Expr& expr) {
  return expr.op() == Op::Broadcast ? expr[0].constant() : expr.constant();
}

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

/// A dot product whose operands must both be interleaved first is cheaper as widening multiplies.
Value sumOfProducts(const Expr& dot, Callback<Value(const Expr&)> emit) {
  const int terms = dot[1].type().lanes / dot.type().lanes;
  if (dot.type().lanes * dot[1].type().bits % (kVectorBytes * 8) != 0) return {};
  std::vector<std::pair<Expr, Expr>> products;
  for (int term = 0; term < terms; ++term) {
    const Expr left = everyNthLane(dot[1], term, terms);
    const Expr right = everyNthLane(dot[2], term, terms);
    if (!left || !right) return {};
    if (uniformConstant(left) != 0 && uniformConstant(right) != 0) products.emplace_back(left, right);
  }
  Value sum = emit(dot[0]);
  for (const auto& [left, right] : products) {
    const Value factor = convert(sum.type, emit(left));
    sum = sum + factor * convert(sum.type, emit(right));
  }
  return sum;
}

class HvxInstructions : public Instructions {
 public:
  explicit HvxInstructions(Builder& builder) : builder_(builder) {}

  Value select(const Expr& expr, Callback<Value(const Expr&)> emit) const override {
    if (expr.op() == Op::WideningDot) return sumOfProducts(expr, emit);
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

  bool loopsOverLanes(Op op, DType type) const override {
    if (type.lanes <= kMostScalarLanes) return false;
    if (type.isFloat()) return !(isFloatVector(type) && hasFloatInstruction(op));
    return type.bits == 64 || (op >= Op::Div && op <= Op::FloorMod) || op == Op::QMultiplyShift ||
           op == Op::QMultiplyShiftPerAxis;
  }

  bool convertsHalf(DType type) const override { return isFloatVector(type); }
  bool computesHalf(Op op, DType type) const override {
    return isFloatVector(type) && op >= Op::Add && op <= Op::Ge && op != Op::Min && op != Op::Max &&
           hasFloatInstruction(op);
  }
  bool fuses(DType type) const override { return type == kFloat32; }
  bool masksLoads(DType type) const override { return type.lanes > kMostScalarLanes; }

 private:
  bool isFloatVector(DType type) const {
    return builder_.target().machine.hasFloatVectors && type.code == TypeCode::Float && type.bits <= 32 &&
           type.lanes > kMostScalarLanes;
  }

  /// The maths functions are not among them: their accuracy rests on IEEE rounding, which qfloat lacks.
  static bool hasFloatInstruction(Op op) {
    return (op >= Op::Add && op <= Op::Mul) || op == Op::Min || op == Op::Max || op == Op::MulAdd ||
           op == Op::Abs;
  }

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
    return inPieces({x, repeat(emit(expr[1]), x.lanes())}, kWordLanes,
                    [&](const Values& piece) { return multiplyQ31(piece[0], piece[1], -shift); });
  }

  /// `x * y >> (31 + shift)`, rounded half up.
  Value multiplyQ31(Value x, Value y, int shift) const {
    const Value low = hvx("vmpyewuh", kInt32, 1, {x, y});
    if (shift == 0) return hvx("vmpyowh.rnd.sacc", kInt32, 1, {low, x, y});
    const Value product = hvx("vmpyowh.sacc", kInt32, 1, {low, x, y});
    return hvx("vavgwrnd", kInt32, 1, {product >> (shift - 1), x.like(0)});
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
