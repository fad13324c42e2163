// findOutOfRange, declared in dependence.h.

#include <fmt/format.h>

#include <algorithm>

#include "tirc/ir/analysis/pair.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

Expr runsWhen(const Nest& nest) {
  std::vector<Expr> conditions = nest.guards;
  for (const EnclosingLoop& loop : nest.loops) conditions.push_back(contains(loop.range, loop.var));
  return allOf(conditions);
}

/// With symbolic sizes, only a fault of the very first or very last instance is shown for all of them.
bool failsAtAnEnd(const Facts& facts, const Access& access, const Expr& inRange) {
  for (bool last : {false, true}) {
    VarMap<Expr> corner;
    for (const EnclosingLoop& loop : access.nest.loops) {
      Expr value = substitute(last ? loop.range.min + loop.range.extent - 1 : loop.range.min, corner);
      corner[loop.var] = value;
    }
    if (facts.prove(substitute(both(runsWhen(access.nest), logicalNot(inRange)), corner))) return true;
  }
  return false;
}

bool mayStopEarly(const Stmt& body) {
  bool found = false;
  walk(body, [&](const Stmt& stmt) {
    found =
        found || stmt.as<Assert>() || (stmt.as<Evaluate>() && stmt.to<Evaluate>().value.op() == Op::Return);
  });
  return found;
}

}  // namespace

std::optional<Conflict> findOutOfRange(const Function& function) {
  Facts sizes(function);
  for (const Access& access : collectAccesses(function)) {
    if (access.isOpaque || !access.nest.alwaysRuns) continue;
    std::vector<Expr> conditions;
    for (size_t axis = 0; axis < access.indices.size(); ++axis) {
      conditions.push_back(contains(rangeOf(access.buffer->shape[axis]), access.indices[axis]));
    }
    Expr inRange = allOf(conditions);
    Facts facts = access.nest.facts(sizes);
    Answer answer = facts.prove(inRange);
    if (!answer.refuted() || answer.witness.evaluate(runsWhen(access.nest)) != 1) continue;
    std::vector<Var> loops = variablesOf(access.nest.domain());
    bool isSymbolic = anyNode(both(inRange, runsWhen(access.nest)),
                              [&](const Expr& node) { return node.as<VarNode>() && !usesAny(node, loops); });
    if ((isSymbolic && !failsAtAnEnd(facts, access, inRange)) || mayStopEarly(function.body)) continue;
    std::string sizeValues = answer.witness.describe(symbolicSizes(function));
    return conflictAt(
        access, fmt::format("{} {} {}, outside the shape ({}){}", describeInstance(access, answer.witness),
                            access.isWrite ? "writes" : "reads", describeElement(access, answer.witness),
                            toText(access.buffer->shape), isSymbolic ? " when " + sizeValues : ""));
  }
  return std::nullopt;
}

}  // namespace tirc
