#include "tirc/schedule/primitives/replica.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"

namespace tirc {
namespace {

void addIterator(Replica& replica, const VarRange& original, const std::string& name, const Expr& binding) {
  Var var(name, original.var.type());
  replica.block.iters.push_back({var, IterKind::Spatial, original.range, binding});
  replica.iterators[original.var] = var;
  replica.bindings[original.var] = binding;
}

}  // namespace

Domain usedBy(Domain domain, const std::vector<Expr>& exprs) {
  std::erase_if(domain, [&](const VarRange& axis) {
    return llvm::none_of(exprs, [&](const Expr& expr) { return uses(expr, axis.var); });
  });
  return domain;
}

Domain requireIteratorDomain(const Edit& edit, const BlockNest& nest) {
  if (std::optional<Domain> domain = iteratorDomain(nest)) return *domain;
  throw error("irregular-nest", "the iterators of block `{}` have no known bounds", nest.block.name)
      .at(edit.locate(nest.path.back()));
}

Replica replicaOverDomain(const Facts& outside, const Domain& iterators) {
  Replica replica;
  for (auto [index, axis] : llvm::enumerate(iterators)) {
    Var var(fmt::format("ax{}", index), axis.var.type());
    replica.loops.push_back(loopOver(var, axis.range.extent, {}).to<For>());
    addIterator(replica, axis, fmt::format("v{}", index), var + axis.range.min);
  }
  replica.facts = within(outside, domainOf(replica.loops));
  return replica;
}

Replica replicaOverLoops(const BlockNest& nest, const Domain& iterators) {
  std::vector<Expr> bindings = nest.overLoops(indicesOf(iterators));
  std::vector<Expr> needed = bindings;
  std::vector<Var> dropped;
  for (const For& loop : llvm::reverse(nest.loops)) {
    if (usedBy({{loop.var, loop.range()}}, needed).empty()) {
      dropped.push_back(loop.var);
    } else {
      needed.insert(needed.end(), {loop.min, loop.extent});
    }
  }
  Replica replica;
  VarMap<Expr> renamed;
  for (const For& loop : nest.loops) {
    if (llvm::is_contained(dropped, loop.var)) continue;
    Var var(loop.var.name(), loop.var.type());
    replica.loops.push_back(
        {.var = var, .min = substitute(loop.min, renamed), .extent = substitute(loop.extent, renamed)});
    renamed[loop.var] = var;
  }
  std::vector<Expr> conditions = conjuncts(nest.block.predicate);
  std::erase_if(conditions, [&](const Expr& condition) { return usesAny(condition, dropped); });
  for (auto [axis, binding] : llvm::zip_equal(iterators, bindings)) {
    addIterator(replica, axis, axis.var.name(), substitute(binding, renamed));
    conditions.push_back(contains(axis.range, binding));
  }
  replica.facts = within(nest.outside, domainOf(replica.loops));
  replica.block.predicate = unprovedPart(replica.facts, substitute(allOf(conditions), renamed));
  replica.facts = replica.facts.assuming(replica.block.predicate);
  return replica;
}

}  // namespace tirc
