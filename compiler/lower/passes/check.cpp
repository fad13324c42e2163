// A kernel's text may claim any loop to be parallel or vectorized, so each one is proved here.

#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/dependence.h"

namespace tirc::lower {
namespace {

void checkCalls(const Function& function, const Stmt& stmt) {
  forEachOwnExpr(stmt, [&](const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (node.op() != Op::Unknown && node.op() != Op::LoadMatrix && node.op() != Op::MmaStore) return;
      std::string_view name = node.op() == Op::Unknown ? node.as<Call>()->name : opInfo(node.op()).name;
      throw error("cannot-run", "`{}` has no meaning on a CPU or on Hexagon", name)
          .at(function.locate(stmt.span()), "called here")
          .help("a kernel with this call can be scheduled and printed, but not compiled");
    });
  });
}

void checkLoop(const Function& function, const Path& path) {
  const For& loop = path.back().to<For>();
  std::optional<Conflict> conflict = findKindViolation(function, path);
  if (!conflict) return;
  bool isParallel = loop.loopKind == LoopKind::Parallel;
  Error refusal =
      error("parallel-race", "loop `{}` cannot {}: its iterations {} on each other", loop.var.name(),
            isParallel ? "run in parallel" : "be vectorized", conflict->certain ? "depend" : "may depend")
          .at(function.locate(loop.span));
  throw conflict->explain(std::move(refusal), function)
      .help(conflict->isReduction ? "use `rfactor` to give each iteration its own partial result"
                                  : "make it a serial loop");
}

void checkBeneath(const Function& function, Path& path) {
  Stmt stmt = path.back();
  checkCalls(function, stmt);
  if (stmt.as<For>()) checkLoop(function, path);
  forEachChild(stmt, [&](const Stmt& child) {
    path.push_back(child);
    checkBeneath(function, path);
    path.pop_back();
  });
}

}  // namespace

Stmt checkLegality(const Function& function, const PassContext& /*context*/) {
  Path path{function.body};
  checkBeneath(function, path);
  if (std::optional<Conflict> conflict = findOutOfRange(function)) {
    throw conflict->explain(
        error("out-of-range", "an access to `{}` is out of range", conflict->buffer->name), function);
  }
  return function.body;
}

}  // namespace tirc::lower
