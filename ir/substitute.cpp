// Replacement of variables and buffers, declared in traverse.h.

#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

class Replacer {
 public:
  Replacer(const VarMap<Expr>& values, BufferMap<Buffer> buffers, bool renewsDeclarations)
      : values_(values), buffers_(std::move(buffers)), renews_(renewsDeclarations) {}

  Expr operator()(const Expr& expr) {
    if (!expr) return expr;
    if (expr.kind() == ExprKind::Var) return valueOf(Var::from(expr));
    if (const auto* data = expr.as<BufferData>()) {
      return use(data->buffer) == data->buffer ? expr : bufferData(use(data->buffer));
    }
    if (expr.op() == Op::Let) declare(Var::from(expr[0]));
    Expr result = refoldOperands(expr, [this](const Expr& operand) { return (*this)(operand); });
    const auto* access = expr.as<Load>() ? result.as<Load>() : nullptr;
    if (!access || use(access->buffer) == access->buffer) return result;
    return load(use(access->buffer), access->indices(), access->mask(), access->span);
  }

  Stmt operator()(const Stmt& stmt) {
    Stmt declared = match(stmt, [&](const auto& node) { return redeclare(node, stmt); });
    declared = mapOwnExprs(declared, [this](const Expr& expr) { return (*this)(expr); });
    return mapChildren(declared, [this](const Stmt& child) { return (*this)(child); });
  }

 private:
  /// Like `mapOperands`, and folds what has changed.
  static Expr refoldOperands(const Expr& expr, ExprRewriter rewrite) {
    std::vector<Expr> operands = changedOperands(expr, rewrite);
    return operands.empty() ? expr : refold(expr, std::move(operands));
  }

  Expr valueOf(const Var& var) const {
    if (auto renewed = renewed_.find(var); renewed != renewed_.end()) return renewed->second;
    auto found = values_.find(var);
    if (found == values_.end()) return var;
    return cast(var.type().withLanes(std::max(var.type().lanes, found->second.type().lanes)), found->second);
  }

  const Buffer& use(const Buffer& buffer) const {
    auto found = buffers_.find(buffer);
    return found == buffers_.end() ? buffer : found->second;
  }

  Var declare(const Var& var) {
    if (!renews_) return var;
    return renewed_[var] = Var(var.name(), var.type());
  }

  Buffer declare(const Buffer& buffer) {
    if (buffers_.contains(buffer)) return use(buffer);
    BufferNode fields = *buffer;
    for (Expr& extent : fields.shape) extent = (*this)(extent);
    for (Expr& stride : fields.strides) stride = (*this)(stride);
    fields.elemOffset = (*this)(fields.elemOffset);
    bool unchanged = equal(fields.shape, buffer->shape) && equal(fields.strides, buffer->strides) &&
                     equal(fields.elemOffset, buffer->elemOffset);
    if (unchanged && !renews_) return buffer;
    return buffers_[buffer] = Buffer(std::move(fields));
  }

  Stmt redeclare(const For& loop, const Stmt& stmt) {
    if (!renews_) return stmt;
    For copy = loop;
    copy.var = declare(loop.var);
    copy.id = freshId();
    return copy;
  }

  Stmt redeclare(const Let& binding, const Stmt& stmt) {
    return renews_ ? Let{declare(binding.var), binding.value, binding.body, binding.span} : stmt;
  }

  Stmt redeclare(const Block& block, const Stmt& stmt) {
    if (!renews_ && buffers_.empty() && block.allocations.empty() && block.matches.empty()) return stmt;
    Block copy = block;
    bool changed = renews_;
    auto update = [&](Buffer& field, const Buffer& buffer) {
      changed = changed || field != buffer;
      field = buffer;
    };
    if (renews_) copy.id = freshId();
    for (BlockIter& iter : copy.iters) iter.var = declare(iter.var);
    for (Buffer& buffer : copy.allocations) update(buffer, declare(buffer));
    for (MatchBuffer& matched : copy.matches) {
      update(matched.source.buffer, use(matched.source.buffer));
      update(matched.view, declare(matched.view));
    }
    for (Region& region : copy.reads) update(region.buffer, use(region.buffer));
    for (Region& region : copy.writes) update(region.buffer, use(region.buffer));
    return changed ? Stmt(std::move(copy)) : stmt;
  }

  Stmt redeclare(const Store& store, const Stmt& stmt) const {
    if (use(store.buffer) == store.buffer) return stmt;
    return Store{use(store.buffer), store.indices, store.value, store.mask, store.span};
  }

  Stmt redeclare(const Allocate& allocation, const Stmt& stmt) {
    Allocate copy = allocation;
    for (Buffer& buffer : copy.buffers) buffer = declare(buffer);
    return copy.buffers == allocation.buffers ? stmt : Stmt(std::move(copy));
  }

  Stmt redeclare(const DeclBuffer& alias, const Stmt& stmt) {
    DeclBuffer copy{declare(alias.view), use(alias.source), alias.body, alias.span};
    return copy.view == alias.view && copy.source == alias.source ? stmt : Stmt(std::move(copy));
  }

  template <class Node>
  Stmt redeclare(const Node& /*node*/, const Stmt& stmt) const {
    return stmt;
  }

  const VarMap<Expr>& values_;
  VarMap<Var> renewed_;
  BufferMap<Buffer> buffers_;
  bool renews_;
};

}  // namespace

Expr substitute(const Expr& expr, const VarMap<Expr>& values) {
  return values.empty() ? expr : Replacer(values, {}, false)(expr);
}

Expr substitute(const Expr& expr, const Var& var, const Expr& value) {
  return uses(expr, var) ? substitute(expr, {{var, value}}) : expr;
}

std::vector<Expr> substitute(const std::vector<Expr>& exprs, const VarMap<Expr>& values) {
  std::vector<Expr> results;
  results.reserve(exprs.size());
  for (const Expr& expr : exprs) results.push_back(substitute(expr, values));
  return results;
}

Stmt substitute(const Stmt& stmt, const VarMap<Expr>& values) {
  return !stmt || values.empty() ? stmt : Replacer(values, {}, false)(stmt);
}

Stmt replaceBuffers(const Stmt& stmt, const BufferMap<Buffer>& replacements) {
  return !stmt || replacements.empty() ? stmt : Replacer({}, replacements, false)(stmt);
}

Stmt cloneFresh(const Stmt& stmt) { return stmt ? Replacer({}, {}, true)(stmt) : stmt; }

}  // namespace tirc
