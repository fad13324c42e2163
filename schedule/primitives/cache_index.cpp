#include "tirc/schedule/primitives/cache_index.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/replica.h"

namespace tirc {
namespace {

/// Counts the largest expressions that can be tabulated, then breaks up those that are too rare.
class Candidates {
 public:
  Candidates(const Domain& iterators, std::vector<Var> others)
      : iterators_(variablesOf(iterators)), others_(std::move(others)) {}

  void count(const Expr& expr, int64_t times = 1) {
    bool isTabular = !expr.operands().empty() && !expr.type().isVector() && !readsMemory(expr) &&
                     usesAny(expr, iterators_) && !usesAny(expr, others_);
    if (!isTabular) {
      for (const Expr& operand : expr.operands()) count(operand, times);
    } else {
      if (counts_[expr] == 0) open_.push_back(expr);
      counts_[expr] += times;
    }
  }

  /// Largest first, and otherwise in the order in which they were found.
  std::vector<Expr> appearingAtLeast(int64_t threshold) {
    std::vector<Expr> chosen;
    while (!open_.empty()) {
      auto largest = llvm::max_element(
          open_, [](const Expr& a, const Expr& b) { return a.get()->size < b.get()->size; });
      Expr expr = std::move(*largest);
      open_.erase(largest);
      int64_t times = counts_[expr];
      if (times >= threshold) {
        chosen.push_back(expr);
      } else {
        for (const Expr& operand : expr.operands()) count(operand, times);
      }
    }
    return chosen;
  }

 private:
  std::vector<Var> iterators_;
  std::vector<Var> others_;
  ExprMap<int64_t> counts_;
  std::vector<Expr> open_;
};

Expr useTables(const Expr& expr, const ExprMap<Expr>& lookups) {
  auto found = lookups.find(expr);
  if (found != lookups.end()) return found->second;
  return mapOperands(expr, [&](const Expr& operand) { return useTables(operand, lookups); });
}

}  // namespace

std::vector<BlockRef> CacheIndex::apply(Edit& edit) const {
  requireStorageScope(scope);
  if (threshold < 0) throw error("bad-threshold", "`cse_thresh` must not be negative, but is {}", threshold);
  Path path = edit.pathTo(block);
  BlockNest nest = wholeNest(edit, path);
  Domain iterators = requireIteratorDomain(edit, nest);
  std::vector<Var> others;
  for (size_t position = scopeOf(path).size(); position + 1 < path.size(); ++position) {
    llvm::append_range(others, variablesDeclaredBy(path[position]));
  }
  Block user = path.back().to<Block>();
  walk(user.body, [&](const Stmt& stmt) { llvm::append_range(others, variablesDeclaredBy(stmt)); });
  walkExprs(user.body, [&](const Expr& node) {
    if (node.op() == Op::Let) others.push_back(Var::from(node[0]));
  });
  Candidates candidates(iterators, others);
  walk(user.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) candidates.count(store->value);
  });

  std::vector<BlockRef> blocks;
  std::vector<Stmt> stmts;
  std::vector<Buffer> tables;
  ExprMap<Expr> lookups;
  for (const Expr& expr : candidates.appearingAtLeast(threshold)) {
    BufferNode table{.name = fmt::format("index_var_{}", tables.size()), .type = expr.type(), .scope = scope};
    Domain axes;
    std::vector<Expr> cell;
    for (const Var& var : variablesOf(expr)) {
      for (const VarRange& axis : usedBy(iterators, {var})) {
        axes.push_back(axis);
        cell.push_back(var - axis.range.min);
        table.shape.push_back(axis.range.extent);
      }
    }
    Replica replica = replicaOverDomain(nest.outside, axes);
    replica.block.name = fmt::format("index_{}", tables.size());
    tables.emplace_back(std::move(table));
    replica.block.body =
        Store{tables.back(), substitute(cell, replica.iterators), substitute(expr, replica.iterators)};
    replica.block = withInferredRegions(replica.block);
    blocks.emplace_back(replica.block.id);
    stmts.push_back(replica.nest());
    lookups[expr] = load(tables.back(), cell);
  }
  user.body = rewrite(user.body, [&](const Stmt& stmt) -> Stmt {
    if (!stmt.as<Store>()) return stmt;
    Store store = stmt.to<Store>();
    store.value = useTables(store.value, lookups);
    return store;
  });
  // The old regions are still true, and tighter than any that could be inferred through the tables.
  for (const Region& region : inferRegions(user).reads) {
    if (llvm::is_contained(tables, region.buffer)) user.reads.push_back(region);
  }
  stmts.push_back(replaceAt({path.begin() + nest.top, path.end()}, user));
  replaceAndAllocate(edit, nest.topPath(), sequence(stmts), tables);
  return blocks;
}

}  // namespace tirc
