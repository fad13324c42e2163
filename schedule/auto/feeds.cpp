#include "tirc/schedule/auto/feeds.h"

#include <llvm/ADT/STLExtras.h>

namespace tirc::autos {
namespace {

bool canPack(const Stage& stage, const Operand& input, size_t axis, bool isConstant) {
  bool varies = llvm::any_of(llvm::zip(stage.axes, input.motions), [](const auto& pair) {
    return std::get<0>(pair).isReduction && std::get<1>(pair).isUsed;
  });
  auto uses =
      llvm::count_if(stage.inputs, [&](const Operand& other) { return other.buffer == input.buffer; });
  return varies && input.dimensionOf(axis) && uses == 1 && !stage.hasConditions &&
         (isConstant || stage.reuseOf(input) >= 2);
}

/// The tile with narrow floats converted once, on their way into copies.
std::optional<RegisterTile> withWidenedFloats(const Stage& stage, RegisterTile tile) {
  DType sum = stage.output().buffer->type;
  bool isNarrow = false;
  tile.operations = 1;
  for (size_t factor : {stage.factors->first, stage.factors->second}) {
    const Operand& input = stage.inputs[factor];
    DType type = input.buffer->type;
    if (sum.bits < 32 || type.bits > sum.bits) return std::nullopt;
    if (type == sum) continue;
    isNarrow = true;
    if (type.isFloat() && stage.reuseOf(input) >= 8) {
      tile.feeds[factor].widened = sum;
    } else {
      tile.operations += 0.5;
    }
  }
  return isNarrow ? std::optional(tile) : std::nullopt;
}

bool takesExactly(const DotInstruction& dot, DType a, DType b) {
  return (dot.left == a && dot.right == b) || (dot.left == b && dot.right == a);
}

/// The instruction with the most terms that can multiply these types; null if there is none.
const DotInstruction* chooseDot(const Machine& machine, DType a, DType b) {
  auto holds = [](DType wide, DType narrow) {
    return wide == narrow || (narrow.isInteger() && wide.isSigned() && wide.bits > narrow.bits);
  };
  auto merit = [&](const DotInstruction& dot) { return std::pair(dot.terms, takesExactly(dot, a, b)); };
  const DotInstruction* chosen = nullptr;
  for (const DotInstruction& dot : machine.dots) {
    // Lowering shifts one of two like bytes into the other kind.
    bool isShifted = dot.terms == 4 && a == b && a.isInteger() && a.bits == 8;
    bool isWidened = dot.left == dot.right && holds(dot.left, a) && holds(dot.left, b);
    if ((takesExactly(dot, a, b) || isShifted || isWidened) && (!chosen || merit(dot) > merit(*chosen)))
      chosen = &dot;
  }
  return chosen;
}

/// A reduced axis whose adjacent values are adjacent in memory for every input, after its copy.
std::optional<size_t> findDotAxis(const Stage& stage, const RegisterTile& tile, int64_t terms,
                                  bool mayRegroup) {
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    bool works = stage.isReduced(axis) && stage.axes[axis].extent % terms == 0 &&
                 (!stage.isReduced(tile.vectorAxis) || axis == tile.vectorAxis);
    for (auto [input, feed] : llvm::zip(stage.inputs, tile.feeds)) {
      const Motion& across = input.motions[tile.vectorAxis];
      bool isAdjacent = input.motions[axis].isContiguous();
      bool regroups = mayRegroup && axis != tile.vectorAxis && !isAdjacent && across.isRegular &&
                      across.period == 0 && (across.stride == 0 || across.stride == 1) &&
                      stage.reuseOf(input) >= 8 && !stage.hasConditions;
      works = works &&
              (feed.isPacked || regroups
                   ? input.dimensionOf(axis).has_value()
                   : isAdjacent && (axis == tile.vectorAxis || across.stride == 0 || across.stride == terms));
    }
    if (works) return axis;
  }
  return std::nullopt;
}

std::optional<RegisterTile> withDot(const Stage& stage, RegisterTile tile, const Machine& machine) {
  auto [left, right] = *stage.factors;
  DType a = stage.inputs[left].buffer->type;
  DType b = stage.inputs[right].buffer->type;
  const DotInstruction* dot = stage.output().buffer->type.bits == 32 ? chooseDot(machine, a, b) : nullptr;
  if (!dot) return std::nullopt;
  std::optional<size_t> axis = findDotAxis(stage, tile, dot->terms, false);
  if (!axis) axis = findDotAxis(stage, tile, dot->terms, true);
  if (!axis) return std::nullopt;
  tile.dotAxis = *axis;
  tile.dotTerms = dot->terms;
  tile.hasExcessRow = dot->terms == 4 && a == b && !takesExactly(*dot, a, b);
  // The instruction for 16-bit pairs leaves the addition to a second one.
  tile.operations = dot->terms == 2 ? 1.2 : 1;
  if (stage.isReduced(tile.vectorAxis)) tile.lanes *= dot->terms;
  for (size_t factor : {left, right}) {
    const Operand& input = stage.inputs[factor];
    Feed& feed = tile.feeds[factor];
    feed.isRegrouped = !feed.isPacked && !input.motions[*axis].isContiguous();
    if (dot->left.bits > input.buffer->type.bits && stage.reuseOf(input) >= 4) feed.widened = dot->left;
  }
  return tile;
}

}  // namespace

std::vector<RegisterTile> waysToFeed(const Stage& stage, size_t axis, const std::vector<bool>& isConstant,
                                     const Machine& machine) {
  DType sum = stage.output().buffer->type;
  RegisterTile tile{.vectorAxis = axis, .lanes = std::max(machine.lanesOf(sum), 1)};
  tile.isTransposed = !stage.isReduced(axis) && !stage.output().motions[axis].isContiguous();
  if (tile.isTransposed && (stage.outputs.size() > 1 || !stage.output().dimensionOf(axis))) return {};
  // A wide unit widens integers as it computes with them.
  int64_t widening = isWide(machine) && sum.isInteger() ? stage.widestBytes / stage.narrowestBytes : 1;
  tile.operations = std::max(stage.operations / static_cast<double>(widening), 1.0);
  tile.feeds.resize(stage.inputs.size());

  std::vector<RegisterTile> ways;
  auto add = [&] {
    ways.push_back(tile);
    if (!stage.factors) return;
    std::optional<RegisterTile> converted =
        sum.isFloat() ? withWidenedFloats(stage, tile) : withDot(stage, tile, machine);
    if (converted) ways.push_back(*converted);
  };
  add();
  for (size_t i = 0; i < stage.inputs.size(); ++i)
    tile.feeds[i].isPacked = !stage.isReduced(axis) && canPack(stage, stage.inputs[i], axis, isConstant[i]);
  if (llvm::any_of(tile.feeds, [](const Feed& feed) { return feed.isPacked; })) add();
  return ways;
}

}  // namespace tirc::autos
