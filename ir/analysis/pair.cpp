#include "tirc/ir/analysis/pair.h"

#include <fmt/format.h>

#include <algorithm>

#include "tirc/ir/build.h"

namespace tirc {
namespace {

std::string_view verbOf(const Access& access) {
  return access.isOpaque ? (access.isWrite ? "may write" : "may read")
                         : (access.isWrite ? "writes" : "reads");
}

/// The row-major position. Equal indices have equal positions, and in a position the digits of a fused loop
/// join up again, which spares the solver most of its work.
Expr flatPosition(const Access& access) {
  auto isDigit = [](const Expr& node) { return node.op() == Op::FloorDiv || node.op() == Op::FloorMod; };
  auto hasDigit = [&](const Expr& index) { return anyNode(index, isDigit); };
  if (std::count_if(access.indices.begin(), access.indices.end(), hasDigit) < 2) return {};
  Expr flat = intImm(0, kInt64);
  for (size_t axis = 0; axis < access.indices.size(); ++axis) {
    if (!access.buffer->shape[axis].constant()) return {};
    flat = flat * access.buffer->shape[axis] + access.indices[axis];
  }
  return flat;
}

}  // namespace

InstancePair::InstancePair(const Function& function, const Access& a, const Access& b, size_t sameDepth)
    : function_(function), a_(a), b_(b) {
  sameDepth = std::min(std::max(sameDepth, a.allocationDepth), sharedDepth(a, b));
  for (size_t i = sameDepth; i < b.nest.loops.size(); ++i) {
    const EnclosingLoop& loop = b.nest.loops[i];
    Range range{second(loop.range.min), second(loop.range.extent)};
    if (range.extent.is(1)) {
      renaming_[loop.var] = range.min;
      continue;
    }
    renamed_.loops.push_back({loop.id, Var(loop.var.name(), loop.var.type()), range});
    renaming_[loop.var] = renamed_.loops.back().var;
  }
  renamed_.guards = substitute(b.nest.guards, renaming_);
}

Expr InstancePair::related(size_t loop, Direction direction) const {
  const Var& first = a_.nest.loops[loop].var;
  switch (direction) {
    case Direction::Same: return eq(first, second(first));
    case Direction::Different: return ne(first, second(first));
    case Direction::Earlier: return lt(first, second(first));
    case Direction::Later: return gt(first, second(first));
    case Direction::Any: break;
  }
  return boolImm(true);
}

Expr InstancePair::ordered(const std::vector<size_t>& loops, Direction direction) const {
  Expr result = boolImm(false);
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    result = either(related(*loop, direction), both(related(*loop, Direction::Same), result));
  }
  return result;
}

std::optional<Conflict> InstancePair::find(const Expr& condition) const {
  if (condition.is(0)) return std::nullopt;
  Facts facts = renamed_.facts(a_.nest.facts(Facts(function_)));
  std::vector<Expr> meets{facts.simplify(condition)};
  if (meets[0].is(0)) return std::nullopt;
  for (size_t axis = 0; axis < a_.indices.size(); ++axis)
    meets.push_back(eq(a_.indices[axis], second(b_.indices[axis])));
  if (Expr left = flatPosition(a_), right = flatPosition(b_); left && right)
    meets.push_back(eq(left, second(right)));
  Answer answer = facts.prove(logicalNot(allOf(meets)));
  if (answer) return std::nullopt;

  Conflict conflict{a_.buffer, a_.span, b_.span, answer.refuted() && !a_.isOpaque && !b_.isOpaque};
  conflict.isReduction =
      a_.block.same(b_.block) && (a_.update != 0 || a_.inInit) && (b_.update != 0 || b_.inInit);
  if (!answer.refuted()) {
    conflict.description = fmt::format(
        "tirc cannot prove that these accesses touch different elements of `{}`", a_.buffer->name);
    return conflict;
  }
  Witness other;
  for (const EnclosingLoop& loop : b_.nest.loops) {
    other.values.emplace_back(loop.var, answer.witness.evaluate(second(loop.var)).value_or(0));
  }
  conflict.description =
      fmt::format("{} {} {} and {} {} it", describeInstance(a_, answer.witness), verbOf(a_),
                  describeElement(a_, answer.witness), describeInstance(b_, other), verbOf(b_));
  return conflict;
}

std::string describeElement(const Access& access, const Witness& witness) {
  std::vector<int64_t> position;
  for (const Expr& index : access.indices) {
    std::optional<int64_t> value = witness.evaluate(index);
    if (!value) return fmt::format("`{}`", access.buffer->name);
    position.push_back(*value);
  }
  return fmt::format("`{}[{}]`", access.buffer->name,
                     position.empty() ? "()" : fmt::to_string(fmt::join(position, ", ")));
}

std::string describeInstance(const Access& access, const Witness& witness) {
  std::vector<Var> vars;
  for (const EnclosingLoop& loop : access.nest.loops) {
    if (loop.id != 0 && !loop.range.extent.is(1)) vars.push_back(loop.var);
  }
  std::string place =
      access.block ? fmt::format("block `{}`", access.block.to<Block>().name) : "the statement";
  std::string values = witness.describe(vars);
  return values.empty() ? place : fmt::format("{} at ({})", place, values);
}

Conflict conflictAt(const Access& access, std::string description, bool certain) {
  return {access.buffer, access.span, {}, certain, std::move(description)};
}

Error Conflict::explain(Error refusal, const Function& function) const {
  std::vector<Label>& labels = refusal.diagnostic().labels;
  if (first) labels.push_back({function.locate(first)});
  if (second && second.begin != first.begin) labels.push_back({function.locate(second)});
  return std::move(refusal).note(description);
}

size_t sharedDepth(const Access& a, const Access& b) {
  size_t depth = 0;
  size_t limit = std::min(a.nest.loops.size(), b.nest.loops.size());
  while (depth < limit && a.nest.loops[depth].var == b.nest.loops[depth].var) ++depth;
  return depth;
}

std::optional<Conflict> findOverlap(const Function& function, const Access& a, const Access& b,
                                    const std::vector<Direction>& directions) {
  if (a.buffer != b.buffer) return std::nullopt;
  size_t same = 0;
  while (same < directions.size() && directions[same] == Direction::Same) ++same;
  InstancePair pair(function, a, b, same);
  std::vector<Expr> conditions;
  for (size_t loop = same; loop < std::min(directions.size(), sharedDepth(a, b)); ++loop) {
    conditions.push_back(pair.related(loop, directions[loop]));
  }
  return pair.find(allOf(conditions));
}

}  // namespace tirc
