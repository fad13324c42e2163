#include "tirc/schedule/auto/tile_cost.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc::autos {
namespace {

constexpr double kIssueWidth = 4.5;
/// Cycles to enter and leave a tile, to combine one vector's lanes, and to move one vector through a
/// transpose.
constexpr double kTileOverhead = 12;
constexpr double kLaneCombination = 5;
constexpr double kTransposition = 3;
/// A reduction of at most this many terms is bound by memory, at about so many bytes a cycle.
constexpr double kFewTerms = 12;
constexpr double kStreamBandwidth = 16;

double stepCycles(const RegisterTile& tile, double vectors, const std::vector<int64_t>& rows,
                  const Machine& machine) {
  double accumulators = vectors;
  for (int64_t count : rows) accumulators *= static_cast<double>(count);
  double loads = 0;
  double work =
      accumulators * tile.operations + (tile.hasExcessRow ? vectors + accumulators / vectors / 2 : 0);
  for (const RegisterTile::Stream& stream : tile.streams) {
    double count = stream.hasVectors ? vectors : 1;
    for (size_t i = 0; i < rows.size(); ++i)
      count *= stream.movesWithRows[i] ? static_cast<double>(rows[i]) : 1;
    loads += count * stream.loads;
    work += count * stream.shuffles;
  }
  // Bounds that are nearly met together are not met in practice, so each also adds a little.
  double bound = std::max({work / machine.fmaPorts, loads / machine.loadPorts,
                           tile.isUnrolled ? 0.0 : machine.fmaLatency, (work + loads + 1) / kIssueWidth});
  return bound + 0.03 * loads + (tile.isUnrolled ? 0 : 0.03 * machine.fmaLatency);
}

/// The cycles of all tiles, summed over the full and the last, partial size of each row axis that `rows`
/// lacks.
double cyclesOverRows(const RegisterTile& tile, const Box& box, std::vector<int64_t>& rows,
                      Callback<double(const std::vector<int64_t>&)> oneRowOfTiles) {
  if (rows.size() == tile.rows.size()) return oneRowOfTiles(rows);
  auto [axis, count] = tile.rows[rows.size()];
  double cycles = 0;
  for (auto [size, times] : {std::pair(count, box[axis] / count), std::pair(box[axis] % count, int64_t{1})}) {
    if (size == 0 || times == 0) continue;
    rows.push_back(size);
    cycles += static_cast<double>(times) * cyclesOverRows(tile, box, rows, oneRowOfTiles);
    rows.pop_back();
  }
  return cycles;
}

class Pricer {
 public:
  Pricer(const Stage& stage, const std::vector<bool>& isConstant, const Machine& machine)
      : stage_(stage), isConstant_(isConstant), machine_(machine), whole_(stage.wholeBox()) {}

  double price(RegisterTile& tile) const {
    tile.isUnrolled = unrollsWhole(tile);
    for (size_t i = 0; i < stage_.inputs.size(); ++i) tile.streams.push_back(streamOf(i, tile));
    double cycles = (cyclesFor(stage_, tile, whole_, machine_) + copyCycles(tile)) * drawbacks(tile);
    // A short reduction waits on memory, which is fastest read in order, and each border repeats its code.
    if (isShort()) {
      for (const Operand& input : stage_.inputs) cycles += input.bytesOver(whole_) / kStreamBandwidth;
      cycles *=
          1 + 0.004 * (tile.isUnrolled ? tile.instructionsInStep() * stage_.terms() : 1.5 * kMostUnrolled);
    }
    return cycles;
  }

 private:
  bool slidesAlong(const Operand& input, size_t axis) const {
    return llvm::any_of(llvm::seq(whole_.size()), [&](size_t reduced) {
      return stage_.isReduced(reduced) && input.slideOf(axis, reduced);
    });
  }

  bool isShort() const { return stage_.terms() <= kFewTerms; }

  bool unrollsWhole(const RegisterTile& tile) const {
    auto staysRolled = [&](size_t axis) {
      return stage_.isReduced(axis) &&
             (axis == tile.vectorAxis || stage_.axes[axis].isSymbolic ||
              (axis != tile.windowAxis && !tile.rows.empty() && stage_.slides(tile.rows[0].axis, axis)));
    };
    return tile.instructionsInStep() * stage_.terms() <= kMostUnrolled &&
           llvm::none_of(llvm::seq(whole_.size()), staysRolled);
  }

  /// Whether the rows that a tile reduces along fit the first-level cache together.
  bool rowsStayNear(const RegisterTile& tile) const {
    double rows = 0;
    for (const RegisterTile::Rows& unrolled : tile.rows) rows += static_cast<double>(unrolled.count);
    return rows * stage_.terms() * static_cast<double>(stage_.narrowestBytes) <=
           0.75 * static_cast<double>(machine_.l1Bytes);
  }

  RegisterTile::Stream streamOf(size_t index, const RegisterTile& tile) const {
    const Operand& input = stage_.inputs[index];
    const Motion& motion = input.motions[tile.vectorAxis];
    RegisterTile::Stream stream{.hasVectors = motion.isUsed};
    for (const RegisterTile::Rows& rows : tile.rows)
      stream.movesWithRows.push_back(input.motions[rows.axis].isUsed);
    auto lanes = static_cast<double>(tile.lanes);
    bool staysInPeriod = motion.period % tile.width() == 0;
    if (tile.feeds[index].isPacked || tile.feeds[index].isRegrouped || !motion.isUsed) {
      // A long panel comes from the second-level cache.
      bool isLong =
          motion.isUsed && stage_.terms() * static_cast<double>(tile.width() * input.elementBytes()) >
                               static_cast<double>(machine_.l1Bytes);
      stream.loads = isLong && !isWide(machine_) ? 2 : 1;
    } else if (!motion.isRegular || (!staysInPeriod && tile.width() % motion.period != 0)) {
      stream.loads = 3 * lanes;
    } else if (motion.stride == 0) {
      stream.hasVectors = !staysInPeriod;
      stream.loads = staysInPeriod || motion.period >= tile.lanes ? 1 : 2;
    } else if (motion.stride == 1 || (tile.dotTerms > 1 && motion.stride == tile.dotTerms)) {
      bool isScattered = !stage_.isReduced(tile.vectorAxis) && !isShort() && stage_.reuseOf(input) >= 2 &&
                         input.bytesOver(whole_) > static_cast<double>(machine_.l1Bytes);
      stream.loads = !isScattered ? 1 : stage_.reductionStride(input) >= kFarBytes ? 8 : 2;
      if (stage_.isReduced(tile.vectorAxis) && stage_.reuseOf(input) >= 8 && !rowsStayNear(tile))
        stream.loads = 2.5;
    } else {
      stream.loads = std::min(2.0 * static_cast<double>(std::abs(motion.stride)) + 1, 3 * lanes);
      stream.shuffles = stream.loads / 4;
      // Neighbouring taps are shuffled out of the same loads.
      if (tile.isUnrolled && motion.stride <= 4 && slidesAlong(input, tile.vectorAxis)) stream.loads /= 2;
    }
    stream.loads *= input.accesses;
    // A lone load port is the vector unit's, and scalars come through another.
    if (machine_.loadPorts == 1 && !stream.hasVectors) stream.loads /= 4;
    // A wide unit loads a whole register of narrow values, and widens it into several.
    if (isWide(machine_) && stream.hasVectors && tile.dotTerms == 1)
      stream.loads *= std::min(lanes / machine_.lanesOf(input.buffer->type), 1.0);
    if (std::optional<double> slide =
            tile.windowAxis ? input.slideOf(tile.rows[0].axis, *tile.windowAxis) : std::nullopt) {
      auto taps = static_cast<double>(whole_[*tile.windowAxis]);
      auto rows = static_cast<double>(tile.rows[0].count);
      stream.loads *= std::min((*slide * (rows - 1) + taps) / (rows * taps), 1.0);
    }
    return stream;
  }

  double copyCycles(const RegisterTile& tile) const {
    double cycles = 0;
    for (size_t i = 0; i < stage_.inputs.size(); ++i) {
      if (isConstant_[i] || !tile.feeds[i].isCopied()) continue;
      bool turns = tile.feeds[i].isPacked &&
                   (tile.dotTerms > 1 || !stage_.inputs[i].motions[tile.vectorAxis].isContiguous());
      cycles += stage_.inputs[i].elementsOver(whole_) / static_cast<double>(tile.lanes * tile.dotTerms) *
                (turns ? 2 + kTransposition : 2);
    }
    return cycles;
  }

  /// What the count of instructions misses, as a factor.
  double drawbacks(const RegisterTile& tile) const {
    double factor = 1;
    int64_t registers = registersFor(stage_, tile, machine_);
    // A transposed tile sweeps its rows once for each panel, which hurts when they come from far away.
    auto isFarRows = [&](const Operand& input) {
      return !tile.rows.empty() &&
             std::abs(input.motions[tile.rows[0].axis].stride) * input.elementBytes() >= kFarBytes &&
             input.bytesOver(whole_) > static_cast<double>(machine_.l2Bytes);
    };
    if (tile.isTransposed && tile.dotTerms == 1) {
      factor *= std::any_of(stage_.inputs.begin(), stage_.inputs.end(), isFarRows) ? 1.12 : 1.04;
    }
    // With barely enough accumulators to hide the latency, any late load stalls the tile.
    if (tile.isTransposed && !isWide(machine_) &&
        tile.instructionsInStep() < 1.5 * machine_.fmaPorts * machine_.fmaLatency)
      factor *= 1.06;
    // A tile that takes whole periods of each input finds them at constant offsets, and decodes each once.
    for (const Operand& input : stage_.inputs) {
      int64_t period = input.motions[tile.vectorAxis].period;
      if (period > 0 && period <= 4 * tile.lanes && tile.width() % period != 0) factor *= 1.2;
      if (period > tile.lanes && period == tile.width()) factor *= 1.03;
    }
    // The prefetchers follow a stream best when each step takes whole lines of it.
    for (const Operand& input : stage_.inputs) {
      if (stage_.isReduced(tile.vectorAxis) && input.motions[tile.vectorAxis].isContiguous() &&
          stage_.reuseOf(input) < 2 &&
          tile.width() * input.elementBytes() <
              std::min<int64_t>(machine_.cacheLineBytes, whole_[tile.vectorAxis])) {
        factor *= 1.2;
      }
    }
    // A short window waits on memory. It is fastest one row at a time where it skips through them, and
    // otherwise with all the channels of a pixel together.
    auto skips = [&](const RegisterTile::Stream& stream) { return stream.shuffles > 0; };
    auto slides = [&](const Operand& input) { return slidesAlong(input, tile.vectorAxis); };
    bool cutsPixels = tile.width() < whole_[tile.vectorAxis] && llvm::none_of(stage_.inputs, slides);
    if (isShort() && !isWide(machine_) && !tile.rows.empty())
      factor *= llvm::any_of(tile.streams, skips) ? 2 : cutsPixels ? 1.15 : 1;
    // Each tail is more code to compile, so an even fit wins a near tie.
    if (whole_[tile.vectorAxis] % tile.width() != 0 || stage_.axes[tile.vectorAxis].isSymbolic) {
      factor *=
          1 + (stage_.axes[tile.vectorAxis].isSymbolic ? 0.01 * static_cast<double>(tile.vectors) : 0.005);
    }
    for (const RegisterTile::Rows& rows : tile.rows)
      factor *= whole_[rows.axis] % rows.count == 0 ? 1
                : isWide(machine_)                  ? 1.03
                : tile.isTransposed                 ? 1.015
                                                    : 1.003;
    factor *= 1 + 0.001 * static_cast<double>(registers);
    // With none to spare, the register allocator often spills one.
    if (registers == machine_.vectorRegisters) factor *= 1.03;
    return factor;
  }

  const Stage& stage_;
  const std::vector<bool>& isConstant_;
  const Machine& machine_;
  Box whole_;
};

}  // namespace

int64_t registersFor(const Stage& stage, const RegisterTile& tile, const Machine& machine) {
  int64_t accumulators = tile.vectors * static_cast<int64_t>(stage.outputs.size());
  int64_t shortestSide = tile.vectors;
  for (const RegisterTile::Rows& rows : tile.rows) {
    accumulators *= rows.count;
    if (tile.rows.size() > 1) shortestSide = std::min(tile.rows[0].count, tile.rows[1].count);
  }
  int64_t temporaries = tile.operations > 2 ? 6 : tile.operations > 1 || !machine.hasFma ? 2 : 1;
  if (tile.hasExcessRow) temporaries += shortestSide + 1;
  if (tile.windowAxis) {
    int64_t held = 0;
    for (const Operand& input : stage.inputs) {
      bool slides = input.slideOf(tile.rows[0].axis, *tile.windowAxis).has_value();
      held += (stage.axes[*tile.windowAxis].extent - (slides ? 1 : 0)) *
              (input.motions[tile.vectorAxis].isUsed ? tile.vectors : 1);
    }
    return accumulators + held + temporaries;
  }
  return accumulators + (tile.rows.empty() ? 1 : shortestSide) + temporaries;
}

double priceTile(const Stage& stage, RegisterTile& tile, const std::vector<bool>& isConstant,
                 const Machine& machine) {
  return Pricer(stage, isConstant, machine).price(tile);
}

double cyclesFor(const Stage& stage, const RegisterTile& tile, const Box& box, const Machine& machine) {
  bool combinesLanes = stage.axes[tile.vectorAxis].isReduction;
  double steps = combinesLanes ? 1 : 1 / static_cast<double>(tile.dotTerms);
  double repeats = 1;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (axis == tile.vectorAxis || tile.grain(axis) > 1) continue;
    (stage.axes[axis].isReduction ? steps : repeats) *= static_cast<double>(box[axis]);
  }
  int64_t whole = box[tile.vectorAxis] / tile.width();
  int64_t left = box[tile.vectorAxis] % tile.width();
  // Without cheap masks, a partial vector is put together from narrower ones.
  double tailVectors = static_cast<double>(ceilDiv(left, tile.lanes)) +
                       (left % tile.lanes != 0 && !machine.hasCheapMasks ? 0.5 : 0);
  std::vector<int64_t> rows;
  return repeats * cyclesOverRows(tile, box, rows, [&](const std::vector<int64_t>& counts) {
           auto vectors = static_cast<double>(tile.vectors);
           auto tiles = static_cast<double>(whole);
           double cycles = steps * (tiles * stepCycles(tile, vectors, counts, machine) +
                                    (left == 0 ? 0 : stepCycles(tile, tailVectors, counts, machine)));
           if (combinesLanes) return cycles + kTileOverhead + pointsIn(counts) * (vectors + kLaneCombination);
           return cycles + (tiles + (left == 0 ? 0 : 1)) * kTileOverhead +
                  pointsIn(counts) * (tiles * vectors + tailVectors) *
                      (tile.isTransposed ? 2 + kTransposition : 1);
         });
}

}  // namespace tirc::autos
