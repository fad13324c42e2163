#include "tirc/schedule/primitives/layout_padding.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

Domain renamedElements(const Padding& padding, std::string_view prefix) {
  Domain elements = padding.elements;
  for (VarRange& axis : elements) axis.var = Var(std::string(prefix) + axis.var.name(), axis.var.type());
  return elements;
}

/// Rebuilds the statements beneath loops that run over the old shape, giving null for any that would not do
/// the same thing in the new order or that cannot run in the padding.
class SweepRebuilder {
 public:
  SweepRebuilder(const Buffer& old, const Padding& padding, std::vector<Var> swept)
      : old_(old), padding_(padding), swept_(std::move(swept)), axes_(renamedElements(padding, "")) {}

  Stmt nest(const Stmt& body) const {
    Stmt result = rebuild(body, swept_, indicesOf(axes_));
    for (const VarRange& axis : llvm::reverse(axes_)) {
      if (result) result = loopOver(axis.var, axis.range.extent, result);
    }
    return result;
  }

 private:
  /// `oldVars` hold the old indices here, and `position` the new ones.
  Stmt rebuild(const Stmt& stmt, const std::vector<Var>& oldVars, const std::vector<Expr>& position) const {
    if (const auto* store = stmt.as<Store>()) return rebuildStore(*store, oldVars, position);
    if (const auto* block = stmt.as<Block>())
      return oldVars == swept_ ? rebuildBlock(*block, position) : Stmt();
    const auto* loop = stmt.as<For>();
    if (loop ? !isInvariant(loop->min, oldVars) || !isInvariant(loop->extent, oldVars) : !stmt.as<Seq>())
      return {};
    return rebuildChildren(stmt, oldVars, position);
  }

  Stmt rebuildChildren(const Stmt& stmt, const std::vector<Var>& oldVars,
                       const std::vector<Expr>& position) const {
    bool failed = false;
    Stmt result = mapChildren(stmt, [&](const Stmt& child) {
      Stmt rebuilt = rebuild(child, oldVars, position);
      failed = failed || !rebuilt;
      return rebuilt ? rebuilt : child;
    });
    return failed ? Stmt() : result;
  }

  Stmt rebuildBlock(Block block, std::vector<Expr> position) const {
    if (!block.allocations.empty() || !block.matches.empty() || !isInvariant(block.predicate, swept_))
      return {};
    std::vector<Var> oldVars = swept_;
    std::vector<BlockIter> iters;
    bool hasNewIters = false;
    for (const BlockIter& iter : block.iters) {
      if (isInvariant(iter.binding, swept_)) {
        iters.push_back(iter);
        continue;
      }
      auto bound = llvm::find_if(oldVars, [&](const Var& var) { return iter.binding.same(var); });
      if (bound == oldVars.end() || iter.kind == IterKind::Reduce) return {};
      *bound = iter.var;
      if (std::exchange(hasNewIters, true)) continue;
      for (auto [axis, index] : llvm::zip_equal(axes_, position)) {
        iters.push_back(
            {Var("v_" + axis.var.name(), axis.var.type()), IterKind::Spatial, axis.range, axis.var});
        index = iters.back().var;
      }
    }
    block.iters = std::move(iters);
    Stmt rebuilt = rebuildChildren(block, oldVars, position);
    return rebuilt ? withInferredRegions(rebuilt.to<Block>()) : rebuilt;
  }

  Stmt rebuildStore(const Store& store, const std::vector<Var>& oldVars,
                    const std::vector<Expr>& position) const {
    std::vector<Expr> element(oldVars.begin(), oldVars.end());
    bool isOutOfOrder = anyNode(store.value, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      return hasEffects(node.op()) || (read && read->buffer == old_ && !equal(read->indices(), element));
    });
    if (store.buffer != old_ || store.mask || !equal(store.indices, element) || isOutOfOrder) return {};
    VarMap<Expr> here = valuesAt(padding_.elements, position);
    VarMap<Expr> oldValues;
    for (auto [axis, index] : llvm::enumerate(padding_.oldIndices)) {
      oldValues[swept_[axis]] = oldValues[oldVars[axis]] = substitute(index, here);
    }
    Expr value = rewrite(store.value, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      return read && read->buffer == old_ ? load(padding_.buffer, position, {}, read->span) : node;
    });
    value = ifThenElse(substitute(padding_.condition, here), substitute(padding_.value, here),
                       substitute(value, oldValues));
    return Store{padding_.buffer, position, value, {}, store.span};
  }

  bool isInvariant(const Expr& expr, const std::vector<Var>& oldVars) const {
    return !usesAny(expr, oldVars) && !usesAny(expr, swept_) && !readsMemory(expr);
  }

  const Buffer& old_;
  const Padding& padding_;
  std::vector<Var> swept_;
  Domain axes_;
};

/// Whether each of the statement's children runs whenever it does, on one thread.
bool runsChildrenPlainly(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>())
    return loop->loopKind == LoopKind::Serial && loop->extent.constant() > 0;
  if (const auto* block = stmt.as<Block>()) return !block->predicate && !block->init;
  return !stmt.as<If>() && !stmt.as<While>();
}

/// The statement after which the padding is filled: the outermost loop inside the buffer's scope that moves
/// the last store, or one above.
Path lastWriterNest(const Function& function, const Access& write) {
  Path path = findPath(function.body, write.block.id());
  for (const EnclosingLoop& loop : llvm::reverse(llvm::drop_begin(write.nest.loops, write.allocationDepth))) {
    auto moves = [&](const Expr& index) { return uses(index, loop.var); };
    if (loop.id != 0 && llvm::any_of(write.indices, moves)) path = findPath(function.body, loop.id);
  }
  return path;
}

Stmt paddingBlock(const Padding& padding, std::string_view role,
                  Callback<void(Block&, const VarMap<Expr>&, const std::vector<Expr>&)> fill) {
  Block block{.name = fmt::format("buffer_{}_{}", padding.buffer->name, role)};
  Domain iters = renamedElements(padding, "v_");
  for (const VarRange& iter : iters)
    block.iters.push_back({iter.var, IterKind::Spatial, iter.range, iter.var});
  fill(block, valuesAt(padding.elements, indicesOf(iters)), indicesOf(iters));
  return loopOverIterators(withInferredRegions(block), "axis");
}

}  // namespace

Stmt padWhileSweeping(const Stmt& body, const Buffer& old, const Padding& padding) {
  std::vector<Var> swept;
  Stmt inner = body;
  for (const Expr& size : old->shape) {
    const auto* loop = inner.as<For>();
    if (!loop || loop->loopKind != LoopKind::Serial || !loop->min.is(0) ||
        !equal(loop->extent, cast(loop->extent.type(), size))) {
      break;
    }
    swept.push_back(loop->var);
    inner = Stmt(loop->body);
  }
  if (!swept.empty() && swept.size() == old.rank() && !bufferUses(inner).writes.empty()) {
    if (Stmt rebuilt = SweepRebuilder(old, padding, swept).nest(inner)) return rebuilt;
  }
  if (!runsChildrenPlainly(body)) return body;
  return mapChildren(body, [&](const Stmt& child) { return padWhileSweeping(child, old, padding); });
}

void padSeparately(Edit& edit, const Padding& padding) {
  const Buffer& buffer = padding.buffer;
  Accesses accesses = collectAccesses(edit.function, std::vector{buffer});
  Accesses writes = onlyWrites(accesses);
  if (writes.empty() && !parameterIndex(edit.function, buffer)) return;
  Path root{edit.function.body, edit.function.body.to<Block>().body};
  if (writes.empty()) {
    Stmt assumption =
        paddingBlock(padding, "assumptions", [&](Block& block, const auto& values, const auto& indices) {
          Expr element = load(buffer, indices);
          const auto* constant = padding.value.as<FloatImm>();
          Expr holds = constant && std::isnan(constant->value)
                           ? call(Op::IsNan, kBool, {element})
                           : eq(element, substitute(padding.value, values));
          block.body = Evaluate{
              call(Op::Assume, kBool, {either(logicalNot(substitute(padding.condition, values)), holds)})};
        });
    edit.replace(root, sequence({assumption, root.back()}));
    return;
  }
  Path path = lastWriterNest(edit.function, writes.back());
  if (path.size() < 2) path = root;
  Declaration declaration = declarationOf(path, buffer);
  if (declaration.position + 1 == path.size()) path.push_back(path.back().to<Block>().body);
  path.erase(
      std::find_if_not(path.begin() + declaration.position + 1, path.end() - 1, runsChildrenPlainly) + 1,
      path.end());
  Stmt fill = paddingBlock(padding, "padding", [&](Block& block, const auto& values, const auto& indices) {
    block.predicate = substitute(padding.condition, values);
    block.body = Store{buffer, indices, substitute(padding.value, values)};
  });
  edit.replace(path, sequence({path.back(), fill}));
}

}  // namespace tirc
