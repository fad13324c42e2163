#include "tirc/schedule/primitives/split.h"

#include <algorithm>

#include "llvm/Support/MathExtras.h"
#include "tirc/ir/analysis/access.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/loop_rewrite.h"

namespace tirc {
namespace {

/// The extents of the new loops, with the inferred one filled in.
std::vector<Expr> extentsOf(const std::vector<IntArg>& factors, const For& loop) {
  std::optional<size_t> inferred = inferredFactor(factors, "split");
  DType type = loop.var.type();
  int64_t largest = Interval::of(type).high;
  int64_t product = 1;
  std::vector<Expr> extents;
  for (const IntArg& factor : factors) {
    int64_t value = factor.value.value_or(1);
    if (llvm::MulOverflow(product, value, product) || product > largest) {
      throw error("bad-factors", "the product of the factors does not fit in {}, the type of loop `{}`",
                  type.name(), loop.var.name());
    }
    extents.push_back(intImm(value, type));
  }
  if (!inferred) return extents;
  std::optional<int64_t> extent = loop.extent.constant();
  if (extent && ceilDiv(*extent, product) > largest / product) {
    throw error("bad-factors", "rounded up to a multiple of {}, the extent of loop `{}` does not fit in {}",
                product, loop.var.name(), type.name());
  }
  extents[*inferred] = extent ? intImm(ceilDiv(*extent, product), type) : ceilDiv(loop.extent, product);
  return extents;
}

/// `stmt` under a condition, which becomes the predicate of the nearest blocks where it can.
Stmt withPredicate(const Stmt& stmt, const Expr& condition) {
  if (const auto* block = stmt.as<Block>()) {
    // `and` evaluates both of its sides, and a load in the old predicate is in range only under the
    // condition.
    if (readsMemory(block->predicate)) return guardedBy(condition, stmt);
    Block copy = *block;
    copy.predicate = both(condition, block->predicate);
    return copy;
  }
  bool isInert = stmt.as<Seq>() || stmt.as<For>() || stmt.as<If>();
  forEachOwnExpr(stmt, [&](const Expr& expr) { isInert = isInert && !readsMemory(expr); });
  if (!isInert) return guardedBy(condition, stmt);
  return mapChildren(stmt, [&](const Stmt& child) { return withPredicate(child, condition); });
}

bool followsFromLoops(const Edit& edit, const Path& path, const Expr& expr) {
  Context context = contextOf(edit.function, path);
  std::vector<Var> loops = variablesOf(context.nest.domain());
  auto isLoop = [&](const Var& var) { return std::ranges::count(loops, var) > 0; };
  return !readsMemory(expr) && std::ranges::all_of(variablesOf(context.resolve(expr)), isLoop);
}

}  // namespace

std::vector<LoopRef> Split::apply(Edit& edit) const {
  Path path = edit.pathTo(loop);
  const For& old = path.back().to<For>();
  requirePlainLoop(edit, old, kInfo.method);
  requireSteadyBounds(edit, old, old.body, kInfo.method);
  std::vector<Expr> extents = extentsOf(factors, old);

  std::vector<Var> vars;
  Expr position = intImm(0, old.var.type());
  Expr total = intImm(1, old.var.type());
  for (const Expr& extent : extents) {
    vars.emplace_back(derivedName(old.var.name(), fmt::format("_{}", vars.size())), old.var.type());
    position = position * extent + vars.back();
    total = total * extent;
  }

  auto prove = [&](const Expr& claim) -> Answer {
    if (claim.constant()) return {claim.is(1) ? Verdict::Proved : Verdict::Refuted};
    Context context = contextOf(edit.function, path);
    return context.facts.prove(context.resolve(claim));
  };
  if (!inferredFactor(factors, kInfo.method) && !prove(ge(total, old.extent))) {
    throw error("bad-factors", "the factors multiply to {}, which {} cover the {} iterations of loop `{}`",
                toText(total), old.extent.constant() ? "does not" : "may not", toText(old.extent),
                old.var.name())
        .at(edit.locate(path.back()))
        .help("make one factor None, and it is worked out from the others");
  }
  Answer exact = prove(le(total, maxOf(old.extent, 0)));
  // Only the caller knows the sizes and the data, so a promise about those is false only if none could keep
  // it.
  if (!exact && disablePredication &&
      (prove(gt(total, old.extent)) || (exact.refuted() && followsFromLoops(edit, path, old.extent)))) {
    throw error("false-promise", "without a predicate, loop `{}` would run {} iterations instead of {}",
                old.var.name(), toText(total), toText(old.extent))
        .at(edit.locate(path.back()))
        .help("leave out disable_predication: the guard is paid for only in the last tile");
  }

  Stmt nest = substitute(old.body, {{old.var, position}});
  if (!exact && !disablePredication) nest = withPredicate(nest, lt(position, old.extent));
  std::vector<LoopRef> loops(vars.size());
  for (size_t index = vars.size(); index-- > 0;) {
    nest = For{.var = vars[index], .min = old.min, .extent = extents[index], .body = nest, .span = old.span};
    loops[index].id = nest.id();
  }
  edit.replace(path, simplifyBindings(edit.function, path, nest, preserveUnitIters));
  // A proof that held for the old loop may be beyond the solver once a stride is symbolic.
  edit.keepsLoopKindsLegal = std::all_of(extents.begin() + 1, extents.end(),
                                         [](const Expr& extent) { return extent.constant().has_value(); });
  return loops;
}

}  // namespace tirc
