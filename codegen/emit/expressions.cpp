#include "tirc/codegen/emit/expressions.h"

#include <algorithm>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/emit/operators.h"

namespace tirc {

ExprEmitter::ExprEmitter(Builder& builder, const Function& function)
    : builder_(builder), function_(function), nans_(function) {}

void ExprEmitter::bind(const Var& var, Value value, Value asIndex) { variables_[var] = {value, asIndex}; }

void ExprEmitter::define(const Var& var, const Expr& value) {
  const Value narrow = emit(value);
  const bool isSum = value.op() == Op::Add || value.op() == Op::Sub || value.op() == Op::Mul;
  // Whether the variable is part of an index shows only later. If it is not, the wide form is dead code.
  const bool mayBeIndex = isSum && var.type() == kInt32 && !readsMemory(value);
  variables_[var] = {narrow, mayBeIndex ? indexOf(value) : Value(), mayBeIndex};
}

void ExprEmitter::place(const Buffer& buffer, Storage storage) {
  storage.aliasClass = ++aliasClasses_;
  if (storage.isChunkTable) storage.tableAliasClass = ++aliasClasses_;
  storage.isInTask = isInTask_;
  storage_[buffer] = storage;
}

Value ExprEmitter::emit(const Expr& expr) {
  known_.clear();
  return valueOf(expr);
}

Value ExprEmitter::valueOf(const Expr& expr) {
  if (expr.operands().empty()) return compute(expr);
  if (const auto found = known_.find(expr.get()); found != known_.end()) return found->second.second;
  const Value value = compute(expr);
  if (hasEffects(expr.op())) {
    known_.clear();
  } else {
    known_[expr.get()] = {expr, value};
  }
  return value;
}

std::vector<Value> ExprEmitter::valuesOf(const std::vector<Expr>& exprs, size_t first) {
  std::vector<Value> values;
  for (size_t i = first; i < exprs.size(); ++i) values.push_back(valueOf(exprs[i]));
  return values;
}

Value ExprEmitter::valueInOwnScope(const Expr& expr) {
  const Value value = emit(expr);
  known_.clear();
  return value;
}

Value ExprEmitter::compute(const Expr& expr) {
  if (const auto* integer = expr.as<IntImm>()) return builder_.constant(expr.type(), integer->value);
  if (const auto* real = expr.as<FloatImm>()) return builder_.constant(expr.type(), real->value);
  if (const auto* text = expr.as<StringImm>()) return builder_.constantData(text->value);
  if (const auto* data = expr.as<BufferData>()) return storage_.at(data->buffer).data;
  if (expr.kind() == ExprKind::Var) {
    const auto variable = variables_.find(Var::from(expr));
    if (variable != variables_.end()) return variable->second.value;
    throw error("cannot-compile", "nothing gives `{}` a value", Var::from(expr).name())
        .at(function_.locate(function_.span), "in this function");
  }
  const auto emitOther = [&](const Expr& other) { return valueOf(other); };
  if (const Value selected = builder_.instructions().select(expr, emitOther)) return selected;
  return expr.as<Load>() ? read(*expr.as<Load>()) : computeCall(expr);
}

Value ExprEmitter::computeCall(const Expr& expr) {
  const DType type = expr.type();
  switch (expr.op()) {
    case Op::Cast: return castTo(type, valueOf(expr[0]));
    case Op::Reinterpret: return computeReinterpret(expr);
    case Op::Min:
    case Op::Max: return computeExtremum(expr);
    case Op::IfThenElse:
      if (!expr[0].type().isVector()) {
        return builder_.choose(
            valueOf(expr[0]), [&] { return valueInOwnScope(expr[1]); },
            [&] { return valueInOwnScope(expr[2]); });
      }
      [[fallthrough]];
    case Op::Select: {
      const std::vector<Value> operands = valuesOf(expr.operands());
      return select(operands[0], operands[1], operands[2]);
    }
    case Op::Let: bind(Var::from(expr[0]), valueOf(expr[1])); return valueInOwnScope(expr[2]);
    case Op::Ramp: return computeRamp(expr);
    case Op::Broadcast: return repeat(valueOf(expr[0]), type.lanes);
    case Op::Shuffle: return computeShuffle(expr);
    case Op::ReduceAdd:
    case Op::ReduceMul:
    case Op::ReduceMin:
    case Op::ReduceMax: return computeReduction(expr);
    case Op::WideningDot: {
      const std::vector<Value> operands = valuesOf(expr.operands());
      return wideningDot(operands[0], operands[1], operands[2]);
    }
    case Op::Prefetch: {
      // For reading, into every level of cache, as data.
      const Builder::Values operands{addressOf(expr[0]), builder_.integer(0), builder_.integer(3),
                                     builder_.integer(1)};
      return builder_.intrinsic("llvm.prefetch", kVoid, operands);
    }
    case Op::Undef:
    case Op::Assume:
    case Op::TypeAnnotation: return type.isVoid() ? Value() : builder_.constant(type, 0);
    case Op::AddressOf: return addressOf(expr[0]);
    case Op::AccessPtr: return addressOf(valueOf(expr[1]), expr[2], expr[0].type());
    case Op::CallExtern:
    case Op::CallPureExtern:
    case Op::CallLlvm:
    case Op::CallPureLlvm: return callOut(expr);
    case Op::Return:
    case Op::LoadMatrix:
    case Op::MmaStore:
    case Op::Unknown: {
      const std::string name(expr.op() == Op::Unknown ? expr.as<Call>()->name : opInfo(expr.op()).name);
      throw error("cannot-compile", "`{}` has no meaning here on {}", name, builder_.target().name)
          .at(function_.locate(function_.span), "called in this function");
    }
    default: return applyOperator(expr.op(), valuesOf(expr.operands()));
  }
}

Value ExprEmitter::computeExtremum(const Expr& expr) {
  const std::vector<Value> operands = valuesOf(expr.operands());
  if (expr.type().isFloat()) {
    if (nans_.neverNan(expr[1])) return extremumWithNumber(expr.op(), operands[0], operands[1]);
    if (nans_.neverNan(expr[0])) return extremumWithNumber(expr.op(), operands[1], operands[0]);
  }
  return applyOperator(expr.op(), operands);
}

Value ExprEmitter::computeReduction(const Expr& expr) {
  const Op op = expr.op() == Op::ReduceAdd   ? Op::Add
                : expr.op() == Op::ReduceMul ? Op::Mul
                : expr.op() == Op::ReduceMin ? Op::Min
                                             : Op::Max;
  const bool comparesNumbers =
      (op == Op::Min || op == Op::Max) && expr.type().isFloat() && nans_.neverNan(expr[0]);
  return reduceLanes(valueOf(expr[0]), expr.type().lanes, [&](Value a, Value b) {
    return comparesNumbers ? extremumWithNumber(op, a, b) : applyOperator(op, {a, b});
  });
}

Value ExprEmitter::computeRamp(const Expr& expr) {
  const std::vector<Value> operands = valuesOf(expr.operands());
  const int lanes = expr.type().lanes;
  const int run = operands[0].lanes();
  const Value steps = castTo(expr.type(), stutter(laneNumbers(builder_, kInt32.withLanes(lanes / run)), run));
  const Value distances = applyOperator(Op::Mul, {repeat(operands[1], lanes), steps});
  return applyOperator(Op::Add, {repeat(operands[0], lanes), distances});
}

Value ExprEmitter::computeShuffle(const Expr& expr) {
  const std::vector<Value> operands = valuesOf(expr.operands());
  const std::vector<int>& selection = expr.as<Call>()->selection;
  if (operands.size() == 2 && operands[0].type == operands[1].type) {
    return pickLanes(operands[0], operands[1], selection);
  }
  const Value joined = concat(operands);
  int lane = 0;
  const bool repeats = std::all_of(selection.begin(), selection.end(),
                                   [&](int source) { return source == lane++ % joined.lanes(); });
  return repeats ? repeat(joined, selection.size()) : pickLanes(joined, {}, selection);
}

Value ExprEmitter::computeReinterpret(const Expr& expr) {
  Value value = valueOf(expr[0]);
  const DType element = expr.type().element();
  if (value.type == expr.type()) return value;
  if (value.type.isBool()) value = convert(kUInt8, value);
  if (value.type.isHandle()) value = convert(kUInt64, value);
  if (element.isBool()) return ne(reinterpret(kUInt8, value), 0);
  return element.isHandle() ? convert(kHandle, reinterpret(kUInt64, value)) : reinterpret(element, value);
}

Value ExprEmitter::callOut(const Expr& expr) {
  const auto* callee = expr.operands().empty() ? nullptr : expr[0].as<StringImm>();
  const auto refuse = [&](const std::string& message) {
    return error("cannot-compile", "{}", message)
        .at(function_.locate(function_.span), "called in this function");
  };
  if (!callee)
    throw refuse("a call must name its callee with a string; an intrinsic's number varies with LLVM");
  const std::string& name = callee->value;
  std::vector<Value> arguments = valuesOf(expr.operands(), 1);
  if (expr.op() == Op::CallExtern || expr.op() == Op::CallPureExtern) {
    if (name.empty() || name.starts_with("llvm."))
      throw refuse(fmt::format("`{}` is not a C function", name));
    return builder_.call(name, expr.type(), arguments);
  }
  if (const Value value = builder_.tryIntrinsic(name, expr.type(), arguments)) return value;
  // Older releases of TVM write a count before the arguments.
  if (!arguments.empty() && expr[1].constant()) {
    arguments.erase(arguments.begin());
    if (const Value value = builder_.tryIntrinsic(name, expr.type(), arguments)) return value;
  }
  throw refuse(fmt::format("LLVM has no intrinsic `{}` that takes these arguments and gives {}", name,
                           expr.type().name()));
}

}  // namespace tirc
