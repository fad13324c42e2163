// chooseRegisterTiles, declared in planner.h.

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/schedule/auto/planner.h"
#include "tirc/schedule/primitives/annotate.h"
#include "tirc/schedule/primitives/cache.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/transform_layout.h"
#include "tirc/schedule/primitives/widen.h"

namespace tirc::autos {
namespace {

IndexMap identityOver(const Buffer& buffer) {
  IndexMap map;
  for (size_t i = 0; i < buffer.rank(); ++i) map.inputs.emplace_back(fmt::format("i{}", i), kInt32);
  return map;
}

/// [dimensions that choose a panel, panel, dimensions that the reduction walks, lanes, terms of a dot]
IndexMap panelLayout(const Stage& stage, const Operand& input, const RegisterTile& tile) {
  IndexMap map = identityOver(input.buffer);
  std::vector<Expr> walked;
  Expr across;
  Expr dotted;
  for (size_t i = 0; i < input.dimensions.size(); ++i) {
    const Dimension& dimension = input.dimensions[i];
    auto isReduced = [&](const Dimension::Term& term) { return stage.axes[term.axis].isReduction; };
    if (dimension.bareAxis() == tile.vectorAxis) {
      across = map.inputs[i];
    } else if (tile.dotTerms > 1 && dimension.bareAxis() == tile.dotAxis) {
      dotted = map.inputs[i];
      walked.push_back(floorDiv(dotted, tile.dotTerms));
    } else {
      (std::any_of(dimension.terms.begin(), dimension.terms.end(), isReduced) ? walked : map.outputs)
          .push_back(map.inputs[i]);
    }
  }
  map.outputs.push_back(floorDiv(across, tile.width()));
  map.outputs.insert(map.outputs.end(), walked.begin(), walked.end());
  map.outputs.push_back(floorMod(across, tile.width()));
  if (dotted) map.outputs.push_back(floorMod(dotted, tile.dotTerms));
  return map;
}

IndexMap termsLast(const Operand& input, const RegisterTile& tile) {
  IndexMap map = identityOver(input.buffer);
  map.outputs.assign(map.inputs.begin(), map.inputs.end());
  for (size_t i = 0; i < input.dimensions.size(); ++i) {
    if (input.dimensions[i].bareAxis() != tile.dotAxis) continue;
    map.outputs[i] = floorDiv(map.inputs[i], tile.dotTerms);
    map.outputs.push_back(floorMod(map.inputs[i], tile.dotTerms));
  }
  return map;
}

IndexMap lanesLast(const Operand& output, size_t axis) {
  IndexMap map = identityOver(output.buffer);
  Expr across;
  for (size_t i = 0; i < output.dimensions.size(); ++i) {
    if (output.dimensions[i].bareAxis() == axis) {
      across = map.inputs[i];
    } else {
      map.outputs.push_back(map.inputs[i]);
    }
  }
  map.outputs.push_back(across);
  return map;
}

/// The buffer as the block has it now: layout changes replace the objects, but keep the names.
BufferRef current(const Planner& planner, const BlockRef& block, Side side, const Buffer& buffer) {
  const Block& now = planner.schedule.get(block);
  const std::vector<Region>& regions = side == Side::Read ? now.reads : now.writes;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (regions[i].buffer == buffer) return {side, static_cast<int>(i)};
  }
  return {buffer->name};
}

void addFeed(Planner& planner, const Stage& stage, size_t index, const RegisterTile& tile, bool isConstant) {
  const Feed& feed = tile.feeds[index];
  if (!feed.isCopied()) return;
  Schedule& schedule = planner.schedule;
  const Operand& input = stage.inputs[index];
  BlockRef block(stage.block);
  BlockRef copy = schedule.run(CacheRead{
      .block = block, .buffer = current(planner, block, Side::Read, input.buffer), .consumers = {block}});
  if (!feed.widened.isVoid()) schedule.run(Widen{.block = copy, .buffer = 0, .type = feed.widened.name()});
  // The last panel may have holes, which nothing reads.
  if (feed.isPacked)
    schedule.run(TransformLayout{.block = copy,
                                 .buffer = {Side::Write, 0},
                                 .map = panelLayout(stage, input, tile),
                                 .assumeInjective = true});
  if (feed.isRegrouped)
    schedule.run(TransformLayout{.block = copy, .buffer = {Side::Write, 0}, .map = termsLast(input, tile)});
  if (isConstant)
    schedule.run(Annotate{.target = copy, .key = std::string(kPreparedKey), .value = {{int64_t{1}}}});
  planner.explain(fmt::format(
      "`{}` is copied{}{}{}", input.buffer->name,
      feed.isPacked ? fmt::format(" into panels of {}, so that the tile reads it in sequence", tile.width())
      : feed.isRegrouped ? " with the terms of each dot product side by side"
                         : "",
      feed.widened.isVoid() ? "" : fmt::format(", as {}, so that it is converted once", feed.widened.name()),
      isConstant ? "; it is constant, so this is done ahead of time" : ""));
}

void addDrain(Planner& planner, const Stage& stage, const RegisterTile& tile, bool hasEpilogue) {
  BlockRef block(stage.block);
  if (!hasEpilogue) planner.schedule.run(CacheWrite{.block = block, .buffer = 0});
  planner.schedule.run(TransformLayout{
      .block = block, .buffer = {Side::Write, 0}, .map = lanesLast(stage.output(), tile.vectorAxis)});
}

/// Whether the stage's scratch result has one reader, which takes each value once.
bool hasEpilogue(const Planner& planner, const std::vector<Nest>& nests, const Stage& stage) {
  const Buffer& result = stage.output().buffer;
  int readers = 0;
  for (const Nest& nest : nests) {
    if ((nest.stage && nest.stage->block == stage.block) ||
        std::count(nest.reads.begin(), nest.reads.end(), result) == 0)
      continue;
    bool isPointwise = nest.stage && !nest.stage->isReduction() &&
                       pointsIn(nest.stage->wholeBox()) == stage.output().elementsOver(stage.wholeBox());
    readers += isPointwise ? 1 : 2;
  }
  return planner.isScratch(result) && readers == 1;
}

/// Lanes may run along a reduced axis only if the terms commute, which is for the primitive to say.
bool canCombineLanes(const Planner& planner, const Axis& axis) {
  try {
    planner.schedule.attempt([&] {
      planner.schedule.run(Vectorize{LoopRef{axis.loop}});
      return false;
    });
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// An axis whose tile is refused is given up, and the search runs again on the others.
void chooseRegisterTile(Planner& planner, const Stage& stage, const std::vector<bool>& isConstant,
                        bool hasEpilogue) {
  std::vector<size_t> axes;
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    if (stage.axes[axis].extent > 1) axes.push_back(axis);
  }
  while (true) {
    Ranking<RegisterTile> ranking = rankRegisterTiles(stage, axes, isConstant, planner.machine);
    if (ranking.entries().empty()) return;
    size_t rank = planner.decide(fmt::format("the register tile of `{}`", stage.name), ranking.costs());
    RegisterTile tile = ranking.entries()[rank].plan;
    const Axis& across = stage.axes[tile.vectorAxis];
    std::erase(axes, tile.vectorAxis);
    if (across.isReduction && !canCombineLanes(planner, across)) continue;
    bool isFed = planner.attempt([&] {
      for (size_t i = 0; i < stage.inputs.size(); ++i) addFeed(planner, stage, i, tile, isConstant[i]);
      if (tile.isTransposed) addDrain(planner, stage, tile, hasEpilogue);
    });
    if (!isFed) continue;
    planner.explain(describe(stage, tile));
    planner.tiles[stage.block] = std::move(tile);
    return;
  }
}

}  // namespace

void chooseRegisterTiles(Planner& planner) {
  std::vector<Nest> nests = summarize(planner.schedule.function());
  for (const Nest& planned : nests) {
    if (!planned.stage || !planned.stage->isReduction()) continue;
    const Function& function = planner.schedule.function();
    std::optional<Stage> stage = summarize(function, findPath(function.body, planned.stmt.id()).back()).stage;
    std::vector<bool> isConstant;
    for (const Operand& input : stage->inputs) {
      std::optional<size_t> parameter = parameterIndex(function, input.buffer);
      const std::vector<size_t>& constants = planner.options.constants;
      isConstant.push_back(parameter &&
                           std::find(constants.begin(), constants.end(), *parameter) != constants.end());
    }
    chooseRegisterTile(planner, *stage, isConstant, hasEpilogue(planner, nests, *planned.stage));
  }
}
}  // namespace tirc::autos
