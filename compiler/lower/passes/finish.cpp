// Leaves only what codegen's contract names.

#include <bit>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr std::string_view kOwnPrefix = "tirc.";

/// Flooring costs a correction for negative operands, which most indices never are.
Expr cheaperDivision(const Facts& facts, const Expr& original, const Expr& left, const Expr& right) {
  bool isQuotient = original.op() == Op::FloorDiv;
  int64_t divisor = (right.op() == Op::Broadcast ? right[0] : right).constant().value_or(0);
  if (divisor > 0 && std::has_single_bit<uint64_t>(divisor)) {
    return isQuotient
               ? binary(Op::ShiftRight, left, constantOf(std::countr_zero<uint64_t>(divisor), left.type()))
               : binary(Op::BitAnd, left, constantOf(divisor - 1, left.type()));
  }
  bool truncates = original.type().isUnsigned() ||
                   (facts.bounds(original[0]).low >= 0 && facts.bounds(original[1]).low >= 0);
  return binary(!truncates ? original.op() : isQuotient ? Op::Div : Op::Mod, left, right);
}

Expr finish(const Facts& facts, const Expr& expr) {
  if ((expr.op() == Op::FloorDiv || expr.op() == Op::FloorMod) && expr.type().isInteger()) {
    return cheaperDivision(facts, expr, finish(facts, expr[0]), finish(facts, expr[1]));
  }
  return mapOperands(expr, [&](const Expr& operand) { return finish(facts, operand); });
}

bool isWorthAutoVectorizing(const For& loop) {
  constexpr int64_t kMinExtent = 4;
  bool hasVectors = false;
  if (loop.loopKind != LoopKind::Serial || containsLoop(loop.body)) return false;
  walkExprs(loop.body, [&](const Expr& node) { hasVectors = hasVectors || node.type().isVector(); });
  // An accumulator in a register carries a dependence that LLVM may not reorder.
  bool accumulates = anyStmt(loop.body, [](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store && isAccumulator(store->buffer) && store->buffer->type.isFloat();
  });
  return !hasVectors && !accumulates && loop.extent.constant().value_or(kMinExtent) >= kMinExtent;
}

Stmt finish(const Facts& facts, const Stmt& stmt) {
  Stmt result =
      mapChildren(facts, stmt, [](const Facts& inner, const Stmt& child) { return finish(inner, child); });
  result = mapOwnExprs(result, [&](const Expr& expr) { return finish(facts, expr); });
  if (!result.as<For>()) return result;
  For loop = result.to<For>();
  for (const Annotations::Entry& entry : result.to<For>().annotations.entries()) {
    if (!entry.key.starts_with(kOwnPrefix)) loop.annotations.erase(entry.key);
  }
  if (isWorthAutoVectorizing(loop)) loop.annotations.set("tirc.auto_vectorize", {true});
  return loop;
}

}  // namespace

Stmt finishLowering(const Function& function, const PassContext& /*context*/) {
  BufferMap<Buffer> plain;
  for (const Buffer& buffer : writtenBuffers(function.body)) {
    if (!isAccumulator(buffer)) continue;
    BufferNode fields = *buffer;
    fields.scope = kStackScope;
    plain[buffer] = Buffer(std::move(fields));
  }
  return replaceBuffers(finish(Facts(function), function.body), plain);
}

}  // namespace tirc::lower
