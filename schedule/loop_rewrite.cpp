#include "tirc/schedule/loop_rewrite.h"

#include <algorithm>

#include "tirc/ir/analysis/access.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

// These bound the recursion and the work of everything that later walks the program.
constexpr size_t kMaxFactors = 400;
constexpr size_t kMaxBindingNodes = 2000;
constexpr size_t kMaxKeptNodes = 200;

class BindingSimplifier {
 public:
  explicit BindingSimplifier(bool preserveUnitIters) : preserveUnitIters_(preserveUnitIters) {}

  /// A variable that is known to have one value is simplified away, so a preserved one is given two.
  Facts inside(const Facts& facts, const For& loop) const {
    if (!preserveUnitIters_ || !loop.extent.is(1)) return facts.with(loop);
    return facts.with(loop.var, {loop.min, intImm(2, loop.var.type())});
  }

  Stmt simplify(const Stmt& stmt, const Facts& facts) const {
    if (const auto* loop = stmt.as<For>()) {
      For copy = *loop;
      copy.min = simplify(loop->min, facts);
      copy.extent = simplify(loop->extent, facts);
      copy.body = simplify(loop->body, inside(facts, copy));
      return copy;
    }
    if (const auto* block = stmt.as<Block>()) {
      Block copy = *block;
      for (BlockIter& iter : copy.iters) iter.binding = simplifyBinding(iter.binding, facts);
      if (copy.predicate) copy.predicate = simplify(copy.predicate, facts);
      if (copy.predicate.is(1)) copy.predicate = {};
      return copy;
    }
    return mapChildren(stmt, [&](const Stmt& child) { return simplify(child, facts); });
  }

 private:
  /// Which loops a binding mentions decides the loops that rfactor and decompose_reduction make, and saved
  /// traces count on TVM's. So `(a * 2 + b) // 12` stays as it is, although it equals `a // 6`.
  static Expr simplifyBinding(const Expr& binding, const Facts& facts) {
    Expr result = simplify(binding, facts);
    if (result.same(binding) || binding.get()->size > kMaxKeptNodes) return result;
    VarMap<Expr> constants;
    bool losesLoop = false;
    for (const Var& var : variablesOf(binding)) {
      if (uses(result, var)) continue;
      Expr value = facts.simplify(var);
      if (value.constant()) constants[var] = value;
      losesLoop = losesLoop || !value.constant();
    }
    return losesLoop ? substitute(binding, constants) : result;
  }

  static Expr simplify(const Expr& expr, const Facts& facts) {
    if (expr.constant()) return expr;
    Expr result = facts.simplify(expr);
    if (result.get()->size > kMaxBindingNodes) {
      throw error("too-large", "this step would make an index of more than {} terms", kMaxBindingNodes);
    }
    return result;
  }

  bool preserveUnitIters_;
};

}  // namespace

void requireBareLoop(const Edit& edit, const For& loop, std::string_view method) {
  Location location = edit.function.locate(loop.span);
  if (loop.loopKind == LoopKind::ThreadBinding) {
    throw error("loop-not-plain", "{} would lose the binding of loop `{}` to {}", method, loop.var.name(),
                loop.thread)
        .at(location)
        .help(fmt::format("{} first, and bind afterwards", method));
  }
  if (!loop.annotations.empty()) {
    throw error("loop-not-plain", "{} would lose the annotation \"{}\" of loop `{}`", method,
                loop.annotations.entries().front().key, loop.var.name())
        .at(location)
        .help(fmt::format("{} first and annotate afterwards, or unannotate the loop", method));
  }
}

void requirePlainLoop(const Edit& edit, const For& loop, std::string_view method) {
  requireBareLoop(edit, loop, method);
  if (loop.min.is(0)) return;
  throw error("loop-not-plain", "{} takes loops that start at 0, and `{}` starts at {}", method,
              loop.var.name(), toText(loop.min))
      .at(edit.function.locate(loop.span))
      .help("count from 0, and add the start in the block's binding");
}

void requireSteadyBounds(const Edit& edit, const For& loop, const Stmt& region, std::string_view method) {
  if (!readsMemory(loop.min) && !readsMemory(loop.extent)) return;
  std::vector<Buffer> written = bufferUses(region).writes;
  bool hasAliases = !bufferUses(edit.function.body).aliased.empty();
  auto mayChange = [&](const Expr& node) {
    const auto* access = node.as<Load>();
    return hasEffects(node.op()) ||
           (access && (hasAliases || std::ranges::count(written, access->buffer) > 0));
  };
  if (!anyNode(loop.min, mayChange) && !anyNode(loop.extent, mayChange)) return;
  throw error("loop-bounds-depend",
              "the bounds of loop `{}` can change while it runs, and {} would read them again",
              loop.var.name(), method)
      .at(edit.function.locate(loop.span))
      .help("bind the bounds to variables before the nest");
}

std::string derivedName(std::string_view base, std::string_view suffix) {
  constexpr size_t kLongestBase = 200;
  if (base.size() > kLongestBase) base = base.substr(0, base.rfind('_', kLongestBase));
  return fmt::format("{}{}", base, suffix);
}

std::optional<size_t> inferredFactor(const std::vector<IntArg>& factors, std::string_view method) {
  if (factors.empty() || factors.size() > kMaxFactors) {
    throw error("bad-factors", "{} takes from 1 to {} factors, not {}", method, kMaxFactors, factors.size());
  }
  std::optional<size_t> inferred;
  for (size_t index = 0; index < factors.size(); ++index) {
    std::optional<int64_t> value = factors[index].value;
    if (value && *value < 1) throw error("bad-factors", "a factor must be positive, and {} is not", *value);
    if (!value && inferred) throw error("bad-factors", "only one factor can be None");
    if (!value) inferred = index;
  }
  return inferred;
}

Stmt simplifyBindings(const Function& function, const Path& path, const Stmt& nest, bool preserveUnitIters) {
  BindingSimplifier simplifier(preserveUnitIters);
  Facts facts(function);
  for (size_t index = 0; index + 1 < path.size(); ++index) {
    if (const auto* loop = path[index].as<For>()) facts = simplifier.inside(facts, *loop);
    if (const auto* block = path[index].as<Block>()) {
      for (const BlockIter& iter : block->iters) {
        if (!iter.binding.constant()) facts = facts.withValue(iter.var, iter.binding);
      }
    }
  }
  return simplifier.simplify(nest, facts);
}

}  // namespace tirc
