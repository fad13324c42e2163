// What HVX cannot compute goes through memory, a lane at a time. One loop serves a whole expression.

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/emit/operators.h"
#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {
namespace {

class LaneLoop {
 public:
  LaneLoop(Builder& builder, Callback<Value(const Expr&)> emit) : builder_(builder), emit_(emit) {}

  bool isInside(const Expr& expr) const {
    const Op op = expr.op();
    if (op == Op::Select) return isInside(expr[0]);
    const bool isLanewise = (op >= Op::Add && op <= Op::Cast) || (op >= Op::Abs && op <= Op::MulAdd);
    if (!isLanewise || !expr.type().isVector()) return false;
    if (op == Op::Cast) return castLoopsOverLanes(builder_, expr[0].type(), expr.type());
    // A constant divisor becomes a multiplication.
    const bool isByConstant = op >= Op::Div && op <= Op::FloorMod && expr.type().isInteger() &&
                              expr.type().bits < 64 && expr[1].op() == Op::Broadcast && expr[1][0].constant();
    return !isByConstant && builder_.instructions().loopsOverLanes(op, expr[0].type());
  }

  Value run(const Expr& root) {
    collect(root);
    if (vectors_.empty()) return repeat(inLane(root), root.type().lanes);
    Builder::Values operands;
    for (const Expr& leaf : vectors_) operands.push_back(values_.at(leaf));
    return forEachLane(operands, root.type().element(), [&](const Builder::Values& lanes) {
      for (size_t i = 0; i < lanes.size(); ++i) values_[vectors_[i]] = lanes[i];
      return inLane(root);
    });
  }

 private:
  /// Computes the operands that come from outside the loop.
  void collect(const Expr& expr) {
    if (!values_.emplace(expr, Value()).second) return;
    if (isInside(expr)) {
      for (const Expr& operand : expr.operands()) collect(operand);
      return;
    }
    const Value value = emit_(expr.op() == Op::Broadcast && !expr[0].type().isVector() ? expr[0] : expr);
    values_[expr] = value;
    if (value.type.isVector()) vectors_.push_back(expr);
  }

  Value inLane(const Expr& expr) {
    if (const Value known = values_.at(expr)) return known;
    Builder::Values x;
    for (const Expr& operand : expr.operands()) x.push_back(inLane(operand));
    return values_[expr] = expr.op() == Op::Cast     ? castTo(expr.type(), x[0])
                           : expr.op() == Op::Select ? select(x[0], x[1], x[2])
                                                     : applyOperator(expr.op(), x);
  }

  Builder& builder_;
  Callback<Value(const Expr&)> emit_;
  ExprMap<Value> values_;
  std::vector<Expr> vectors_;
};

}  // namespace

Value inOneLaneLoop(Builder& builder, const Expr& expr, Callback<Value(const Expr&)> emit) {
  LaneLoop loop(builder, emit);
  return loop.isInside(expr) ? loop.run(expr) : Value();
}

}  // namespace tirc::hexagon
