// Short loops around straight-line code are unrolled, asked or not: a tile can live in registers only if its
// indices are constants. Unrolling that would only cost compile time is not done, even when it is asked for.

#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/passes.h"

namespace tirc::lower {
namespace {

/// All are sizes in statements.
constexpr int64_t kMaxRequestedSize = 2048;
constexpr int64_t kMaxPragmaSize = 32;
constexpr int64_t kMaxScalarSize = 9;
/// A loop this short over the terms of a dot product becomes one instruction.
constexpr int64_t kMaxDotTerms = 4;

int64_t sizeLimit(const For& loop, const Machine& machine) {
  if (loop.loopKind == LoopKind::Unrolled) return kMaxRequestedSize;
  if (loop.loopKind != LoopKind::Serial || containsRolledLoop(loop.body)) return 0;
  if (loop.extent.constant() <= kMaxDotTerms &&
      matchDotLoop(Facts(), withKind(loop, LoopKind::Unrolled).to<For>())) {
    return kMaxRequestedSize;
  }
  bool hasVectors = anyStmt(loop.body, [](const Stmt& stmt) {
    return (stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Vectorized) ||
           (stmt.as<Store>() && stmt.to<Store>().value.type().isVector());
  });
  int64_t asked =
      std::clamp<int64_t>(loop.annotations.integer(kAutoUnrollKey).value_or(0), 0, kMaxPragmaSize);
  // The pragma counts statements as they were before each became several vectors.
  return hasVectors ? std::max<int64_t>(std::min(4 * asked, 2 * kMaxPragmaSize), machine.vectorRegisters)
                    : std::max(asked, kMaxScalarSize);
}

}  // namespace

Stmt chooseUnrolling(const Function& function, const PassContext& context) {
  return rewrite(function.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || (loop->loopKind != LoopKind::Serial && loop->loopKind != LoopKind::Unrolled)) return stmt;
    std::optional<int64_t> extent = loop->extent.constant();
    if (loop->loopKind == LoopKind::Unrolled && extent > kMaxUnrolledExtent) {
      throw error("too-large", "loop `{}` has {} iterations, and at most {} can be unrolled",
                  loop->var.name(), *extent, kMaxUnrolledExtent)
          .at(function.locate(loop->span))
          .help("split it and unroll the inner loop");
    }
    // The bounds of an inner loop may be constant once an outer one is unrolled.
    if (!extent) return stmt;
    bool fits = *extent <= sizeLimit(*loop, context.machine) / std::max<int64_t>(expandedSize(loop->body), 1);
    return withKind(*loop, fits ? LoopKind::Unrolled : LoopKind::Serial);
  });
}

}  // namespace tirc::lower
