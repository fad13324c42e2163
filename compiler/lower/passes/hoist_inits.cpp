// A reduction's init runs under a test in its innermost loop. Where each element meets its init before any
// update, the inits can all run first:
//
//   for k, j:                         for j: C[j] = 0
//     if k == 0: C[j] = 0      =>     for k, j: C[j] += x
//     C[j] += x

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// A larger fill would be a pass over memory of its own. It stays inside the outer reduction loops, under a
/// test.
constexpr int64_t kMaxEarlyFill = 1024;

/// The stores of a sequence that starts with `if condition: stores`.
std::vector<Store> initStores(const Stmt& stmt) {
  const auto* seq = stmt.as<Seq>();
  if (!seq || seq->stmts.empty()) return {};
  auto [condition, body] = asGuarded(seq->stmts.front());
  if (!condition) return {};
  std::vector<Store> stores;
  for (const Stmt& part : statementsOf(body)) {
    if (!part.as<Store>()) return {};
    stores.push_back(part.to<Store>());
  }
  return stores;
}

class InitHoister {
 public:
  explicit InitHoister(const Function& function) : aliased_(aliasedBuffers(function)) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    if (const auto* loop = stmt.as<For>()) {
      for (const Stmt& site : sitesTesting(*loop)) {
        if (Stmt hoisted = hoist(facts, stmt, site)) return visitChildren(facts, hoisted);
      }
    }
    return visitChildren(facts, stmt);
  }

 private:
  Stmt visitChildren(const Facts& facts, const Stmt& stmt) const {
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
  }

  static std::vector<Stmt> sitesTesting(const For& loop) {
    std::vector<Stmt> sites;
    walk(loop.body, [&](const Stmt& stmt) {
      if (initStores(stmt).empty()) return;
      if (uses(asGuarded(stmt.to<Seq>().stmts.front()).condition, loop.var)) sites.push_back(stmt);
    });
    return sites;
  }

  /// Whether, in all of `nest`, the buffers are touched only at `site` and only at the init's elements, and
  /// the init reads nothing that the nest changes.
  bool isSelfContained(const Stmt& nest, const Stmt& site, const std::vector<Store>& stores) const {
    std::vector<Buffer> written = writtenBuffers(nest);
    bool isContained = true;
    for (const Store& store : stores) {
      forEachAccess(site, [&](const Element& element, bool /*isWrite*/) {
        isContained =
            isContained && (element.buffer != store.buffer || equal(element.indices, store.indices));
      });
      bool readsChanging = anyNode(store.value, [&](const Expr& node) {
        const auto* read = node.as<Load>();
        return hasEffects(node.op()) ||
               (read && (aliased_.contains(read->buffer) || llvm::is_contained(written, read->buffer)));
      });
      if (readsChanging || allocates(nest, store.buffer) || store.mask || aliased_.contains(store.buffer))
        return false;
      if (llvm::any_of(store.indices,
                       [](const Expr& index) { return readsMemory(index) || index.type().isVector(); })) {
        return false;
      }
    }
    return isContained;
  }

  /// The fill followed by `nest` without the init; null if the init has to stay.
  Stmt hoist(const Facts& facts, const Stmt& nest, const Stmt& site) const {
    std::vector<Store> stores = initStores(site);
    std::vector<Stmt> parts = statementsOf(site);
    auto [condition, init] = asGuarded(parts.front());
    Descent descent = descend(nest, writtenBuffers(init));
    if (!descent.site().same(site) || !isSelfContained(nest, site, stores)) return {};
    if (llvm::any_of(descent.bindings, [&](const Var& var) { return uses(parts.front(), var); })) return {};

    // The loops in whose first iteration alone the init runs, and the others.
    Facts atInit = within(facts, domainOf(descent.loops)).assuming(allOf(descent.guards)).assuming(condition);
    VarMap<Expr> first;
    std::vector<Var> pinned;
    std::vector<For> spatial;
    std::vector<Expr> guards = descent.guards;
    for (const For& loop : descent.loops) {
      auto inIndex = [&](const Store& store) { return dependsOn(store.indices, loop.var); };
      if (llvm::any_of(stores, inIndex)) {
        if (spatial.size() + pinned.size() == 0 || usesAny(loop.extent, pinned)) return {};
        spatial.push_back(loop);
        continue;
      }
      if (!uses(condition, loop.var) || !atInit.prove(eq(loop.var, 0))) return {};
      pinned.push_back(loop.var);
      first[loop.var] = loop.min;
      guards.push_back(lt(0, loop.extent));
    }
    if (isTooEarly(descent.loops, pinned)) return {};

    std::vector<Expr> steady;
    llvm::copy_if(descent.guards, std::back_inserter(steady),
                  [&](const Expr& guard) { return !usesAny(guard, pinned); });
    for (const Store& store : stores) {
      if (!spatial.empty() && !isInjective(facts, {domainOf(spatial), allOf(steady), store.indices}))
        return {};
    }
    guards.push_back(condition);
    Stmt fill = simplify(facts, copyNest(spatial, substitute(guards, first), substitute(init, first)));
    parts.erase(parts.begin());
    return sequence({fill, replaceAt(descent.path, sequence(std::move(parts)))});
  }

  /// Whether the fill is large and a later reduction loop, past some spatial ones, could take it instead.
  static bool isTooEarly(const std::vector<For>& loops, const std::vector<Var>& pinned) {
    Interval elements = Interval::point(1);
    bool passedSpatial = false;
    bool hasLaterPlace = false;
    for (const For& loop : loops) {
      if (llvm::is_contained(pinned, loop.var)) {
        hasLaterPlace = hasLaterPlace || (passedSpatial && !isTileLoop(loop));
        continue;
      }
      passedSpatial = true;
      elements = elements * Interval::point(loop.extent.constant().value_or(kMaxEarlyFill + 1));
    }
    return hasLaterPlace && elements.high > kMaxEarlyFill;
  }

  BufferSet aliased_;
};

}  // namespace

Stmt hoistInits(const Function& function, const PassContext& /*context*/) {
  return InitHoister(function)(Facts(function), function.body);
}

}  // namespace tirc::lower
