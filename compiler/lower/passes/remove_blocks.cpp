// Leaves plain loops that count from 0 in the machine's index type, conditions, allocations and stores.

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Bindings of index arithmetic up to this many nodes are inlined, so that later passes see through them.
constexpr uint32_t kMaxInlinedNodes = 64;

bool isChoice(const Expr& expr) { return expr.op() == Op::IfThenElse || expr.op() == Op::Select; }

/// A store of `T.undef()` may leave the element as it is.
Stmt withoutUndefinedStores(const Store& store) {
  const Expr& value = store.value;
  if (value.op() == Op::Undef) return noOp();
  if (!isChoice(value) || value[0].type().isVector()) return store;
  for (size_t arm : {1, 2}) {
    if (value[arm].op() != Op::Undef) continue;
    Store defined = store;
    defined.value = value[3 - arm];
    return guardedBy(arm == 2 ? value[0] : logicalNot(value[0]), withoutUndefinedStores(defined));
  }
  return store;
}

/// A parallel loop directly inside another joins it.
void absorbParallelLoop(For& outer) {
  while (const auto* inner = outer.body.as<For>()) {
    if (inner->loopKind != LoopKind::Parallel || !(inner->extent.constant() > 0) || !inner->min.constant() ||
        !(outer.extent.constant() > 0) || !outer.min.constant()) {
      return;
    }
    Interval total = Interval::point(*outer.extent.constant()) * Interval::point(*inner->extent.constant());
    if (!total.within(Interval::of(kInt32))) return;
    Var fused(outer.var.name() + "_" + inner->var.name(), kInt32);
    Stmt body = substitute(inner->body, {{outer.var, floorDiv(fused, inner->extent) + outer.min},
                                         {inner->var, floorMod(fused, inner->extent) + inner->min}});
    outer = loopLike(outer, fused, intImm(total.low), body, LoopKind::Parallel).to<For>();
  }
}

class BlockRemover {
 public:
  BlockRemover(const Function& function, DType indexType)
      : indexType_(indexType), declared_(symbolicSizes(function)) {
    for (const Param& param : function.params) declared_.push_back(param.var);
  }

  Stmt operator()(const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>()) return removeBlock(*block);
    if (const auto* attribute = stmt.as<Attr>()) return (*this)(attribute->body);
    if (stmt.as<For>()) return normalize(resolveViews(stmt).to<For>());
    if (const auto* evaluation = stmt.as<Evaluate>()) {
      auto acts = [](const Expr& node) { return hasEffects(node.op()) || node.op() == Op::Prefetch; };
      if (!anyNode(evaluation->value, acts)) return noOp();
    }
    if (const auto* binding = stmt.as<Let>()) {
      if (isInlined(*binding)) return (*this)(substitute(binding->body, {{binding->var, binding->value}}));
      declared_.push_back(binding->var);
    }
    Stmt result = mapChildren(resolveViews(stmt), [&](const Stmt& child) { return (*this)(child); });
    return result.as<Store>() ? withoutUndefinedStores(result.to<Store>()) : result;
  }

 private:
  static bool isInlined(const Let& binding) {
    DType type = binding.value.type();
    return (type.isInteger() || type.isBool()) && !readsMemory(binding.value) &&
           binding.value.get()->size <= kMaxInlinedNodes;
  }

  Stmt normalize(For loop) {
    LoopKind kind = loop.loopKind;
    if (kind == LoopKind::ThreadBinding || (kind == LoopKind::Parallel && isInConcurrentLoop_))
      kind = LoopKind::Serial;
    if (kind == LoopKind::Parallel) absorbParallelLoop(loop);
    // A counter narrows only where its whole range is known to fit.
    bool fits =
        loop.var.type().bits <= indexType_.bits ||
        (loop.extent.constant() && wrapToType(*loop.extent.constant(), indexType_) == loop.extent.constant());
    Var counter(loop.var.name(), fits ? indexType_ : kInt64);
    std::vector<Let> start;
    if (readsMemory(loop.min)) start.push_back({Var(loop.var.name() + "_start", loop.min.type()), loop.min});
    Expr value = cast(loop.var.type(), counter) + (start.empty() ? loop.min : start.front().var);

    // The pragma governs the whole nest, and must outlive a loop of one iteration that carries it.
    std::optional<int64_t> ownLimit = loop.annotations.integer(kAutoUnrollKey);
    llvm::SaveAndRestore limit(unrollLimit_, ownLimit ? ownLimit : unrollLimit_);
    if (unrollLimit_) loop.annotations.set(std::string(kAutoUnrollKey), {*unrollLimit_});
    bool isConcurrent = (kind == LoopKind::Parallel || kind == LoopKind::Vectorized) && !loop.extent.is(1);
    llvm::SaveAndRestore concurrent(isInConcurrentLoop_, isInConcurrentLoop_ || isConcurrent);
    declared_.push_back(counter);
    Stmt body = (*this)(substitute(loop.body, {{loop.var, value}}));
    return beneath(start, loopLike(loop, counter, loop.extent, body, kind));
  }

  Stmt removeBlock(const Block& original) {
    VarMap<Expr> values;
    for (const BlockIter& iter : original.iters) values[iter.var] = iter.binding;
    Block opened = original;
    if (opened.init) opened.body = sequence({guardedBy(initCondition(opened), opened.init), opened.body});
    opened.init = {};
    Block block = substitute(Stmt(std::move(opened)), values).to<Block>();

    VarMap<Expr> layout;
    for (const MatchBuffer& matched : block.matches) addView(matched, layout);
    Stmt body = substitute(block.body, layout);
    if (!block.allocations.empty()) body = Allocate{block.allocations, body, block.span};
    return (*this)(guardedBy(block.predicate, body));
  }

  /// Records where the view lies, and binds the variables that its shape, strides and offset introduce.
  void addView(const MatchBuffer& matched, VarMap<Expr>& layout) {
    const Buffer& view = matched.view;
    Element origin{matched.source.buffer};
    for (const Range& range : matched.source.ranges) origin.indices.push_back(substitute(range.min, layout));
    if (Element resolved = resolve(origin); resolved.buffer) origin = resolved;
    auto bind = [&](const Expr& field, const Expr& value) {
      if (field.as<VarNode>() && !llvm::is_contained(declared_, Var::from(field)))
        layout.try_emplace(Var::from(field), value);
    };
    std::vector<Expr> strides = stridesOf(origin.buffer, indexType_);
    for (size_t back = 1; back <= view.rank(); ++back) {
      bind(view->shape.end()[-back], matched.source.ranges.end()[-back].extent);
      if (!view->strides.empty()) bind(view->strides.end()[-back], strides.end()[-back]);
    }
    bind(view->elemOffset, flatIndex(origin, indexType_));
    views_[view] = std::move(origin);
  }

  Element resolve(const Element& element) const {
    auto found = views_.find(element.buffer);
    if (found == views_.end()) return {};
    Element target = found->second;
    for (auto [sum, index] : llvm::zip(llvm::reverse(target.indices), llvm::reverse(element.indices))) {
      sum = index.op() == Op::Ramp ? ramp(sum + index[0], index[1], index.type().lanes) : sum + index;
    }
    return target;
  }

  Buffer sourceOf(const Buffer& buffer) const {
    auto found = views_.find(buffer);
    return found == views_.end() ? buffer : found->second.buffer;
  }

  Stmt resolveViews(const Stmt& stmt) const {
    if (views_.empty()) return stmt;
    if (const auto* alias = stmt.as<DeclBuffer>()) {
      return DeclBuffer{alias->view, sourceOf(alias->source), alias->body, alias->span};
    }
    return mapOwnExprs(redirectOwnAccesses(stmt, [&](const Element& element) { return resolve(element); }),
                       [&](const Expr& expr) {
                         return rewrite(expr, [&](const Expr& node) {
                           return node.as<BufferData>() ? bufferData(sourceOf(node.as<BufferData>()->buffer))
                                                        : node;
                         });
                       });
  }

  DType indexType_;
  /// The variables that a view's shape may mention without introducing them.
  std::vector<Var> declared_;
  BufferMap<Element> views_;
  std::optional<int64_t> unrollLimit_;
  bool isInConcurrentLoop_ = false;
};

}  // namespace

Stmt removeBlocks(const Function& function, const PassContext& context) {
  Stmt body = BlockRemover(function, context.indexType())(function.body);
  body = rewriteExprs(
      body, [](const Expr& node) { return node.op() == Op::Undef ? constantOf(0, node.type()) : node; });
  return simplify(Facts(function), body);
}

}  // namespace tirc::lower
