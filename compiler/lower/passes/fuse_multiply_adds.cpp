// `a * b + c` may round once unless it feeds a rounding, an integer cast or a comparison, where a last bit
// could become a large error. Feeding is followed through bindings and buffers. The sum of a reduction always
// may, since its order is free anyway.

#include <llvm/ADT/STLExtras.h>

#include <unordered_set>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

bool magnifiesErrors(const Expr& expr) {
  Op op = expr.op();
  if (op == Op::Cast) return !expr.type().isFloat() || expr.type().bits < expr[0].type().bits;
  return isComparison(op) || (op >= Op::Floor && op <= Op::Round) || op == Op::Reinterpret ||
         op == Op::Fmod || op == Op::FloorDiv || op == Op::FloorMod;
}

/// Null unless the expression is a sum or difference with a product.
Expr fused(const Expr& sum) {
  if ((sum.op() != Op::Add && sum.op() != Op::Sub) || sum.type().code != TypeCode::Float ||
      sum.type().bits < 32) {
    return {};
  }
  auto withSign = [&](const Expr& value) {
    return sum.op() == Op::Sub ? value * constantOf(-1, sum.type()) : value;
  };
  if (sum[1].op() == Op::Mul) return call(Op::MulAdd, sum.type(), {withSign(sum[1][0]), sum[1][1], sum[0]});
  if (sum[0].op() == Op::Mul) return call(Op::MulAdd, sum.type(), {sum[0][0], sum[0][1], withSign(sum[1])});
  return {};
}

class Fuser {
 public:
  explicit Fuser(const Stmt& body) {
    walk(body, [&](const Stmt& stmt) {
      if (const auto* alias = stmt.as<DeclBuffer>()) {
        sources_[alias->view->id].push_back(alias->source->id);
        sources_[alias->source->id].push_back(alias->view->id);
      }
      forEachOwnExpr(stmt, [&](const Expr& expr) { noteSources(expr, targetOf(stmt)); });
    });
    markExact(kMagnified);
  }

  Stmt operator()(const Stmt& stmt) {
    Stmt result =
        mapOwnExprs(stmt, [&](const Expr& expr) { return fuse(expr, exact_.contains(targetOf(stmt))); });
    if (const auto* store = result.as<Store>(); store && fused(store->value) && isReduction(result)) {
      return Store{store->buffer, store->indices, fused(store->value), store->mask, store->span};
    }
    if (const auto* loop = stmt.as<For>()) loops_.push_back(loop->var);
    result = mapChildren(result, [&](const Stmt& child) { return (*this)(child); });
    if (stmt.as<For>()) loops_.pop_back();
    return result;
  }

 private:
  /// Stands for the operand of anything that magnifies errors. No buffer or variable has this id.
  static constexpr NodeId kMagnified = 0;

  static NodeId targetOf(const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) return store->buffer->id;
    return stmt.as<Let>() ? stmt.to<Let>().var.id() : kMagnified;
  }

  void noteSources(const Expr& expr, NodeId target) {
    if (expr.type().isFloat() && expr.as<Load>()) sources_[target].push_back(expr.as<Load>()->buffer->id);
    if (expr.type().isFloat() && expr.as<VarNode>()) sources_[target].push_back(Var::from(expr).id());
    for (size_t position = 0; position < expr.operands().size(); ++position) {
      bool isBound = expr.op() == Op::Let && position == 1;
      noteSources(expr[position], isBound                 ? Var::from(expr[0]).id()
                                  : magnifiesErrors(expr) ? kMagnified
                                                          : target);
    }
  }

  void markExact(NodeId root) {
    std::vector<NodeId> pending{root};
    while (!pending.empty()) {
      NodeId id = pending.back();
      pending.pop_back();
      if (exact_.insert(id).second) llvm::append_range(pending, sources_[id]);
    }
  }

  Expr fuse(const Expr& expr, bool isExact) const {
    if (expr.op() == Op::Let) {
      return withOperands(
          expr, {expr[0], fuse(expr[1], exact_.contains(Var::from(expr[0]).id())), fuse(expr[2], isExact)});
    }
    Expr result = mapOperands(
        expr, [&](const Expr& operand) { return fuse(operand, isExact || magnifiesErrors(expr)); });
    Expr joined = isExact ? Expr() : fused(result);
    return joined ? joined : result;
  }

  bool isReduction(const Stmt& stmt) const {
    const std::vector<Expr>& indices = stmt.to<Store>().indices;
    auto repeats = [&](const Var& loop) { return !dependsOn(indices, loop); };
    return llvm::any_of(loops_, repeats) && matchUpdate(stmt);
  }

  std::unordered_map<NodeId, std::vector<NodeId>> sources_;
  std::unordered_set<NodeId> exact_;
  std::vector<Var> loops_;
};

}  // namespace

Stmt fuseMultiplyAdds(const Function& function, const PassContext& /*context*/) {
  return Fuser(function.body)(function.body);
}

}  // namespace tirc::lower
