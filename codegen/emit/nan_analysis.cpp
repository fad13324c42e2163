#include "tirc/codegen/emit/nan_analysis.h"

#include <algorithm>
#include <cmath>

#include "tirc/ir/traverse.h"

namespace tirc {

NanAnalysis::NanAnalysis(const Function& function) {
  std::vector<const Store*> stores;
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>()) {
      for (const Buffer& buffer : allocate->buffers) clean_.insert(buffer->id);
    } else if (const auto* declaration = stmt.as<DeclBuffer>()) {
      roots_[declaration->view] = rootOf(declaration->source);
      if (declaration->view->type.element() != declaration->source->type.element()) taint(declaration->view);
    } else if (const auto* let = stmt.as<Let>()) {
      definitions_[let->var] = let->value;
    } else if (const auto* store = stmt.as<Store>()) {
      stores.push_back(store);
    }
  });
  walkExprs(function.body, [&](const Expr& expr) {
    if (const auto* data = expr.as<BufferData>()) taint(data->buffer);
    if (expr.op() == Op::AddressOf && expr[0].as<Load>()) taint(expr[0].as<Load>()->buffer);
    if (expr.op() == Op::Let) definitions_[Var::from(expr[0])] = expr[1];
  });
  // Every scratch buffer is believed clean until a store shows otherwise.
  for (bool hasChanged = true; hasChanged;) {
    hasChanged = false;
    answers_.clear();
    for (const Store* store : stores) {
      if (!neverNan(store->value) && taint(store->buffer)) hasChanged = true;
    }
  }
}

bool NanAnalysis::neverNan(const Expr& expr) {
  if (!expr.type().isFloat()) return true;
  if (const auto known = answers_.find(expr.get()); known != answers_.end()) return known->second.second;
  const bool answer = derive(expr);
  answers_[expr.get()] = {expr, answer};
  return answer;
}

bool NanAnalysis::derive(const Expr& expr) {
  if (const auto* constant = expr.as<FloatImm>()) return !std::isnan(constant->value);
  if (const auto* read = expr.as<Load>()) return clean_.contains(rootOf(read->buffer));
  if (expr.kind() == ExprKind::Var) {
    const auto definition = definitions_.find(Var::from(expr));
    return definition != definitions_.end() && neverNan(definition->second);
  }
  const auto isNumber = [&](const Expr& operand) { return neverNan(operand); };
  // A value that has passed an ordered comparison is a number.
  if (expr.op() == Op::Select && expr[0].op() >= Op::Lt && expr[0].op() <= Op::Ge &&
      equal(expr[0][0], expr[1]))
    return neverNan(expr[2]);
  switch (expr.op()) {
    case Op::Min:
    case Op::Max: return neverNan(expr[0]) || neverNan(expr[1]);
    case Op::Let: return neverNan(expr[2]);
    case Op::Undef:
    case Op::Cast:
    case Op::Select:
    case Op::IfThenElse:
    case Op::Broadcast:
    case Op::Shuffle:
    case Op::Abs:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round:
    case Op::ReduceMin:
    case Op::ReduceMax: return std::all_of(expr.operands().begin(), expr.operands().end(), isNumber);
    default: return false;
  }
}

bool NanAnalysis::taint(const Buffer& buffer) { return clean_.erase(rootOf(buffer)) != 0; }

NodeId NanAnalysis::rootOf(const Buffer& buffer) const {
  const auto root = roots_.find(buffer);
  return root == roots_.end() ? buffer->id : root->second;
}

}  // namespace tirc
