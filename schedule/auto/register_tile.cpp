#include "tirc/schedule/auto/register_tile.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <cmath>

#include "tirc/ir/build.h"
#include "tirc/schedule/auto/feeds.h"
#include "tirc/schedule/auto/tile_cost.h"

namespace tirc::autos {
namespace {

class Search {
 public:
  Search(const Stage& stage, const std::vector<bool>& isConstant, const Machine& machine)
      : stage_(stage), isConstant_(isConstant), machine_(machine), whole_(stage.wholeBox()) {}

  const Ranking<RegisterTile>& ranking() const { return ranking_; }

  void searchAlong(size_t axis) {
    for (const RegisterTile& tile : waysToFeed(stage_, axis, isConstant_, machine_)) searchShapes(tile);
  }

 private:
  /// Keeps a panel within the second-level cache, and a strided input that is read once down to few streams.
  void chooseReductionBlock(RegisterTile& tile) const {
    if (stage_.isReduced(tile.vectorAxis)) return;
    size_t longest = tile.vectorAxis;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      if (stage_.isReduced(axis) && (!stage_.isReduced(longest) || whole_[axis] > whole_[longest]))
        longest = axis;
    }
    tile.blockedAxis = longest;
    for (size_t i = 0; i < stage_.inputs.size(); ++i) {
      const Operand& input = stage_.inputs[i];
      if (!tile.streams[i].hasVectors || !input.motions[longest].isUsed) continue;
      double panel = stage_.terms() * static_cast<double>(tile.width() * input.elementBytes());
      auto parts = static_cast<int64_t>(std::ceil(panel * 2 / static_cast<double>(machine_.l2Bytes)));
      constexpr int64_t kStreams = 8;
      if (stage_.reuseOf(input) >= 8 && parts > 1) {
        tile.reductionBlock = ceilDiv(ceilDiv(whole_[longest], 2 * parts), 16) * 16;
      } else if (!tile.feeds[i].isPacked && stage_.reuseOf(input) < 8 &&
                 stage_.reductionStride(input) >= kFarBytes &&
                 input.bytesOver(whole_) > static_cast<double>(machine_.l2Bytes) &&
                 whole_[tile.vectorAxis] > 2 * tile.width()) {
        // The accumulators go through memory once for each block, which rows that share the input need longer
        // to repay.
        tile.reductionBlock = stage_.reuseOf(input) < 2 ? kStreams : 8 * kStreams;
        if (tile.rows.empty()) tile.vectors = std::min<int64_t>(tile.vectors, 2);
      }
    }
    if (tile.reductionBlock >= whole_[longest]) tile.reductionBlock = 0;
  }

  /// Rows of unknown length may be short, where only a narrow tile's tail is cheap, or long, where only a few
  /// of them stay in the cache.
  bool suitsAnyLength(const RegisterTile& tile) const {
    const Axis& across = stage_.axes[tile.vectorAxis];
    return !across.isSymbolic || !across.isReduction || stage_.factors ||
           (tile.vectors <= 2 && tile.instructionsInStep() <= 8 * tile.operations);
  }

  bool fits(const RegisterTile& tile) const {
    return registersFor(stage_, tile, machine_) <= machine_.vectorRegisters;
  }

  void consider(RegisterTile tile) {
    if (!fits(tile) || !suitsAnyLength(tile)) return;
    double cycles = priceTile(stage_, tile, isConstant_, machine_);
    if (!ranking_.couldKeep(cycles)) return;
    chooseReductionBlock(tile);
    std::vector<int64_t> family{static_cast<int64_t>(tile.vectorAxis), tile.vectors, tile.dotTerms,
                                tile.windowAxis ? 1 : 0,
                                tile.rows.empty() ? 0 : int64_t{llvm::Log2_64(tile.rows[0].count)}};
    for (const Feed& feed : tile.feeds) family.push_back(feed.isPacked ? 1 : 0);
    ranking_.add(cycles, std::move(family), std::move(tile));
  }

  int64_t mostRows(size_t axis) const {
    auto isFar = [&](const Operand& input) {
      return std::abs(input.motions[axis].stride) * input.elementBytes() >= kFarBytes;
    };
    return std::min<int64_t>(whole_[axis],
                             std::any_of(stage_.inputs.begin(), stage_.inputs.end(), isFar) ? 8 : 14);
  }

  /// Rows pay where they share an input, or where one row's accumulators are too few to hide the latency.
  bool sharesAnInput(size_t axis) const {
    return std::any_of(stage_.inputs.begin(), stage_.inputs.end(),
                       [&](const Operand& input) { return !input.motions[axis].isUsed; });
  }

  bool isWindowed(size_t rows) const {
    return llvm::any_of(llvm::seq(whole_.size()),
                        [&](size_t reduced) { return stage_.slides(rows, reduced); });
  }

  void searchWindows(RegisterTile tile) {
    constexpr int64_t kMostTaps = 7;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      if (axis == tile.vectorAxis || whole_[axis] > kMostTaps || !stage_.slides(tile.rows[0].axis, axis))
        continue;
      tile.windowAxis = axis;
      consider(tile);
    }
  }

  void searchRows(RegisterTile& tile, size_t firstAxis) {
    consider(tile);
    if (tile.rows.size() == 1 && tile.dotTerms == 1) searchWindows(tile);
    if (tile.rows.size() == (stage_.isReduced(tile.vectorAxis) ? 2 : 1)) return;
    for (size_t axis = whole_.size(); axis-- > firstAxis;) {
      if (axis == tile.vectorAxis || stage_.isReduced(axis)) continue;
      if (!sharesAnInput(axis) && (!tile.rows.empty() || whole_[tile.vectorAxis] >= 8 * tile.lanes)) continue;
      for (int64_t count = 2; count <= mostRows(axis); ++count) {
        // Where the count matters little, it should suit the tiles of the stages beside this one.
        if (!sharesAnInput(axis) && !llvm::isPowerOf2_64(count) && count != whole_[axis] && !isWindowed(axis))
          continue;
        tile.rows.push_back({axis, count});
        if (fits(tile)) searchRows(tile, axis + 1);
        tile.rows.pop_back();
      }
    }
  }

  void searchShapes(RegisterTile tile) {
    constexpr int64_t kMostVectors = 8;
    int64_t most = std::min(kMostVectors, ceilDiv(whole_[tile.vectorAxis], tile.lanes));
    // On a wide unit, part of a register costs more than a whole one, in a tile or in the copy that feeds it.
    int64_t step = 1;
    for (const Operand& input : stage_.inputs) {
      if (isWide(machine_) && (tile.dotTerms == 1 || !stage_.isReduced(tile.vectorAxis)))
        step = std::max<int64_t>(step, std::min(most, machine_.lanesOf(input.buffer->type) / tile.lanes));
    }
    for (tile.vectors = step; tile.vectors <= most; tile.vectors += step) searchRows(tile, 0);
  }

  const Stage& stage_;
  const std::vector<bool>& isConstant_;
  const Machine& machine_;
  Box whole_;
  Ranking<RegisterTile> ranking_{24, 1};
};

}  // namespace

int64_t RegisterTile::grain(size_t axis) const {
  for (const Rows& unrolled : rows) {
    if (unrolled.axis == axis) return unrolled.count;
  }
  return axis == vectorAxis ? width() : 1;
}

double RegisterTile::instructionsInStep() const {
  double instructions = operations * static_cast<double>(vectors);
  for (const Rows& unrolled : rows) instructions *= static_cast<double>(unrolled.count);
  return instructions;
}

Ranking<RegisterTile> rankRegisterTiles(const Stage& stage, const std::vector<size_t>& axes,
                                        const std::vector<bool>& isConstant, const Machine& machine) {
  Search search(stage, isConstant, machine);
  for (size_t axis : axes) search.searchAlong(axis);
  return search.ranking();
}

std::string describe(const Stage& stage, const RegisterTile& tile) {
  std::string text = fmt::format("`{}` accumulates in registers: {} x {} lanes of `{}`", stage.name,
                                 tile.vectors, tile.lanes, stage.axes[tile.vectorAxis].iterator.name());
  for (const RegisterTile::Rows& rows : tile.rows)
    text += fmt::format(" by {} of `{}`", rows.count, stage.axes[rows.axis].iterator.name());
  text += ", the shape with the fewest estimated cycles that fits the registers";
  if (tile.dotTerms > 1) text += fmt::format("; a dot instruction takes {} terms at once", tile.dotTerms);
  if (tile.reductionBlock != 0)
    text += fmt::format("; the reduction goes in blocks of {} to suit the caches", tile.reductionBlock);
  if (tile.isTransposed) text += "; the results are transposed on their way out";
  return text;
}

}  // namespace tirc::autos
