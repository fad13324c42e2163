#include "tirc/schedule/primitives/block_nest.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"

namespace tirc {
namespace {

bool feeds(const Block& block, const For& loop, bool reduceIterators) {
  return llvm::any_of(block.iters, [&](const BlockIter& iter) {
    return (iter.kind == IterKind::Reduce) == reduceIterators && uses(iter.binding, loop.var);
  });
}

Expr conditionToReach(const If& branch, const Stmt& child) {
  return child.same(branch.then) ? branch.condition : logicalNot(branch.condition);
}

/// The first statement of the nest that runs, or may run, something beside the way to the block.
Stmt findFork(const BlockNest& nest) {
  for (const Stmt& stmt : llvm::drop_begin(nest.path, nest.top)) {
    if (stmt.as<Seq>() || (stmt.as<If>() && stmt.to<If>().otherwise)) return stmt;
  }
  return {};
}

Error irregularNest(const Edit& edit, const Path& path, const Stmt& obstacle, std::string_view reason) {
  return error("irregular-nest", "the loops around block `{}` cannot be rebuilt",
               path.back().to<Block>().name)
      .at(edit.locate(obstacle), std::string(reason))
      .help("move this statement into the block, or apply the step to a loop beneath it");
}

}  // namespace

Facts BlockNest::facts() const { return within(outside, domainOf(loops)); }

Expr BlockNest::overLoops(const Expr& expr) const { return overLoops(std::vector{expr}).front(); }

std::vector<Expr> BlockNest::overLoops(const std::vector<Expr>& exprs) const {
  VarMap<Expr> bindings;
  for (const BlockIter& iter : block.iters) bindings[iter.var] = iter.binding;
  return substitute(exprs, bindings);
}

bool BlockNest::feedsReduce(const For& loop) const { return feeds(block, loop, true); }

bool BlockNest::feedsSpatial(const For& loop) const { return feeds(block, loop, false); }

bool BlockNest::isPerfect() const { return !findFork(*this); }

BlockNest nestFrom(const Edit& edit, const Path& path, size_t top) {
  BlockNest nest{.path = path, .top = top};
  nest.outside = factsAt(edit.function, nest.topPath());
  nest.depth = loopDepth(nest.topPath());
  VarMap<Expr> bindings;
  Expr guard;
  for (size_t index = top; index + 1 < path.size(); ++index) {
    const Stmt& stmt = path[index];
    forEachOwnExpr(stmt, [&](const Expr& expr) {
      if (readsMemory(expr))
        throw irregularNest(edit, path, stmt, "this depends on the contents of a buffer");
    });
    if (const auto* loop = stmt.as<For>()) {
      nest.loops.push_back(*loop);
      nest.loops.back().min = substitute(loop->min, bindings);
      nest.loops.back().extent = substitute(loop->extent, bindings);
    } else if (const auto* branch = stmt.as<If>()) {
      guard = both(guard, substitute(conditionToReach(*branch, path[index + 1]), bindings));
    } else if (const auto* let = stmt.as<Let>()) {
      bindings[let->var] = substitute(let->value, bindings);
    } else if (!stmt.as<Seq>() && !stmt.as<Attr>()) {
      throw irregularNest(edit, path, stmt, "this stands between the loops");
    }
  }
  nest.block = substitute(path.back(), bindings).to<Block>();
  nest.block.predicate = both(guard, nest.block.predicate);
  auto dependsOnMemory = [](const BlockIter& iter) { return readsMemory(iter.binding); };
  if ((nest.block.predicate && readsMemory(nest.block.predicate)) ||
      llvm::any_of(nest.block.iters, dependsOnMemory)) {
    throw irregularNest(edit, path, path.back(), "its instances depend on the contents of a buffer");
  }
  return nest;
}

BlockNest nestFrom(const Edit& edit, const Path& path, const LoopRef& loop) {
  for (size_t index = scopeOf(path).size(); index < path.size(); ++index) {
    if (path[index].id() == loop.id) return nestFrom(edit, path, index);
  }
  Stmt other = edit.pathTo(loop).back();
  const std::string& name = path.back().to<Block>().name;
  throw error("loop-not-around-block", "loop `{}` is not one of the loops of block `{}`",
              other.to<For>().var.name(), name)
      .at(edit.locate(other), "the loop")
      .at(edit.locate(path.back()), "the block")
      .help(fmt::format("choose one of `sch.get_loops(\"{}\")`", name));
}

BlockNest wholeNest(const Edit& edit, const Path& path) {
  size_t top = scopeOf(path).size();
  while (top + 1 < path.size() && !path[top].as<For>()) ++top;
  return nestFrom(edit, path, top);
}

BlockNest nestBeneath(const Edit& edit, const Path& path, std::string_view help) {
  std::vector<Stmt> blocks = childBlocks(path.back());
  if (blocks.empty()) {
    throw error("imperfect-nest", "there is no block beneath loop `{}`", path.back().to<For>().var.name())
        .at(edit.locate(path.back()))
        .help("put the loop's statements in a block");
  }
  BlockNest nest = nestFrom(edit, edit.pathTo(BlockRef(blocks.front().id())), path.size() - 1);
  requirePerfect(edit, nest, help);
  return nest;
}

void requirePerfect(const Edit& edit, const BlockNest& nest, std::string_view help) {
  Stmt fork = findFork(nest);
  if (!fork) return;
  Stmt other;
  forEachChild(fork, [&](const Stmt& child) {
    if (!other && findPath(child, nest.block.id).empty()) other = child;
  });
  throw error("imperfect-nest", "loop `{}` runs more than block `{}`", nest.loops.front().var.name(),
              nest.block.name)
      .at(edit.locate(other), "this is beneath the loop too")
      .help(std::string(help));
}

Facts factsBeneath(const Facts& facts, const Stmt& parent, const Stmt& child) {
  if (const auto* loop = parent.as<For>()) return facts.with(*loop);
  if (const auto* branch = parent.as<If>()) return facts.assuming(conditionToReach(*branch, child));
  if (const auto* let = parent.as<Let>(); let && !readsMemory(let->value))
    return facts.withValue(let->var, let->value);
  const auto* block = parent.as<Block>();
  if (!block) return facts;
  Facts inside = facts.assuming(block->predicate);
  for (const BlockIter& iter : block->iters) {
    if (!readsMemory(iter.binding)) inside = inside.withValue(iter.var, iter.binding);
  }
  return inside;
}

Facts factsAt(const Function& function, const Path& path) {
  Facts facts(function);
  for (size_t index = 1; index < path.size(); ++index)
    facts = factsBeneath(facts, path[index - 1], path[index]);
  return facts;
}

Expr unprovedPart(const Facts& facts, const Expr& condition) {
  Expr rest;
  for (const Expr& part : conjuncts(condition)) {
    if (!facts.assuming(rest).prove(part)) rest = both(rest, facts.simplify(part));
  }
  return rest;
}

std::optional<Range> rangeOver(const Facts& facts, const Expr& expr, const Domain& domain,
                               const std::vector<Expr>& conditions) {
  Bounds bounds = relax(facts, expr, domain, conditions);
  if (!bounds.low || !bounds.high) return std::nullopt;
  // Where nothing is known, the bounds are those of the type.
  Interval limits = Interval::of(expr.type());
  Interval low = Interval::point(bounds.low.constant().value_or(0));
  Interval high = Interval::point(bounds.high.constant().value_or(0));
  if (low.low <= -limits.high || (high + -low).high >= limits.high) return std::nullopt;
  return Range{cast(expr.type(), bounds.low),
               cast(expr.type(), facts.simplify(bounds.high - bounds.low + 1))};
}

std::optional<Domain> iteratorDomain(const BlockNest& nest) {
  Domain loops = domainOf(nest.loops);
  std::vector<Var> loopVars = variablesOf(loops);
  Facts facts = nest.facts().assuming(nest.block.predicate);
  Domain domain;
  for (const BlockIter& iter : nest.block.iters) {
    Range range = iter.domain;
    if (usesAny(range.min, loopVars) || usesAny(range.extent, loopVars) ||
        !facts.prove(contains(range, iter.binding))) {
      std::optional<Range> found =
          rangeOver(nest.outside, iter.binding, loops, conjuncts(nest.block.predicate));
      if (!found) return std::nullopt;
      range = *found;
    }
    domain.push_back({iter.var, {cast(iter.var.type(), range.min), cast(iter.var.type(), range.extent)}});
  }
  return domain;
}

Domain domainOf(const std::vector<For>& loops) {
  Domain domain;
  for (const For& loop : loops) domain.push_back({loop.var, loop.range()});
  return domain;
}

VarMap<Expr> firstIteration(const std::vector<For>& loops) {
  VarMap<Expr> values;
  for (const For& loop : loops) values[loop.var] = substitute(loop.min, values);
  return values;
}

Expr allRun(const std::vector<For>& loops) {
  Expr condition = boolImm(true);
  for (const For& loop : loops) condition = both(condition, lt(0, loop.extent));
  return substitute(condition, firstIteration(loops));
}

Stmt wrapInLoops(const std::vector<For>& loops, Stmt body) {
  for (For loop : llvm::reverse(loops)) {
    loop.body = std::move(body);
    body = std::move(loop);
  }
  return body;
}

Stmt loopOverIterators(Block block, std::string_view prefix) {
  std::vector<For> loops;
  VarMap<Expr> bindings;
  for (BlockIter& iter : block.iters) {
    Var var(fmt::format("{}{}", prefix, loops.size()), iter.var.type());
    loops.push_back(loopOver(var, iter.domain.extent, {}).to<For>());
    iter.binding = bindings[iter.var] = var + iter.domain.min;
  }
  block.predicate = substitute(block.predicate, bindings);
  return wrapInLoops(loops, std::move(block));
}

bool isScratchOf(const Function& function, const Buffer& buffer, NodeId block) {
  if (parameterIndex(function, buffer)) return false;
  // A view has no accesses of its own: they count against its source.
  Accesses accesses = collectAccesses(function, std::vector{buffer});
  return !accesses.empty() && llvm::all_of(accesses, [&](const Access& access) {
    return access.buffer == buffer && (!access.isWrite || access.isUnder(block));
  });
}

Expr allRunIfItShows(const Function& function, const Block& block, const std::vector<For>& loops) {
  Expr runs = allRun(loops);
  if (runs.is(1)) return {};
  std::vector<Var> sizes = symbolicSizes(function);
  auto isSize = [&](const Var& var) { return llvm::is_contained(sizes, var); };
  auto isScratch = [&](const Buffer& buffer) { return isScratchOf(function, buffer, block.id); };
  return llvm::all_of(variablesOf(runs), isSize) && llvm::all_of(bufferUses(block).writes, isScratch) ? Expr()
                                                                                                      : runs;
}

void requireNoAliases(const Edit& edit, const BlockNest& nest) {
  BufferMap<Buffer> sources;
  for (const Stmt& stmt : llvm::drop_end(nest.path)) {
    if (const auto* alias = stmt.as<DeclBuffer>()) sources[alias->view] = alias->source;
    if (!stmt.as<Block>()) continue;
    for (const MatchBuffer& match : stmt.to<Block>().matches) sources[match.view] = match.source.buffer;
  }
  if (sources.empty()) return;
  auto ownerOf = [&](Buffer buffer) {
    while (sources.contains(buffer)) buffer = sources.at(buffer);
    return buffer;
  };
  BufferUses used = bufferUses(nest.path.back());
  for (const Buffer& written : used.writes) {
    for (const Buffer& other : llvm::concat<Buffer>(used.reads, used.writes)) {
      if (other == written || ownerOf(other) != ownerOf(written)) continue;
      throw error("aliased-operands", "block `{}` writes `{}` and uses `{}`, which may be the same memory",
                  nest.block.name, written->name, other->name)
          .at(edit.function.locate(nest.block.span))
          .help("reach that memory through one of the two");
    }
  }
}

void replaceAndAllocate(Edit& edit, const Path& path, Stmt replacement, const std::vector<Buffer>& buffers) {
  BlockRef scope(scopeOf(path).back().id());
  edit.replace(path, std::move(replacement));
  Path scopePath = edit.pathTo(scope);
  Block owner = scopePath.back().to<Block>();
  llvm::append_range(owner.allocations, buffers);
  edit.replace(scopePath, std::move(owner));
}

}  // namespace tirc
