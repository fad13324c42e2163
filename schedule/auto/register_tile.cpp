#include "tirc/schedule/auto/register_tile.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>

#include <cmath>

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
/// Rows that are this far apart compete for cache sets and defeat the prefetcher.
constexpr int64_t kFarBytes = 1024;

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

class Search {
 public:
  Search(const Stage& stage, const std::vector<bool>& isConstant, const Machine& machine)
      : stage_(stage), isConstant_(isConstant), machine_(machine), whole_(stage.wholeBox()) {}

  const Ranking<RegisterTile>& ranking() const { return ranking_; }

  void searchAlong(size_t axis) {
    DType sum = stage_.output().buffer->type;
    RegisterTile tile{.vectorAxis = axis, .lanes = std::max(machine_.lanesOf(sum), 1)};
    tile.isTransposed = !isReduced(axis) && !stage_.output().motions[axis].isContiguous();
    if (tile.isTransposed && (stage_.outputs.size() > 1 || !dimensionOf(stage_.output(), axis))) return;
    for (bool packs : {false, true}) {
      if (packs && isReduced(axis)) break;
      tile.feeds.assign(stage_.inputs.size(), {});
      for (size_t i = 0; packs && i < stage_.inputs.size(); ++i)
        tile.feeds[i].isPacked = canPack(stage_.inputs[i], axis);
      if (packs &&
          std::none_of(tile.feeds.begin(), tile.feeds.end(), [](const Feed& feed) { return feed.isPacked; }))
        break;
      // A wide unit widens integers as it computes with them.
      int64_t widening = isWide() && sum.isInteger() ? stage_.widestBytes / stage_.narrowestBytes : 1;
      tile.operations = std::max(stage_.operations / static_cast<double>(widening), 1.0);
      searchShapes(tile);
      if (std::optional<RegisterTile> converted = withConversions(tile)) searchShapes(*converted);
    }
  }

 private:
  /// Whether registers outgrow x86's, and so have no halves that an instruction can take alone.
  bool isWide() const { return machine_.vectorBytes > 64; }
  bool isReduced(size_t axis) const { return stage_.axes[axis].isReduction; }

  /// The one dimension that `axis` indexes, bare.
  static std::optional<size_t> dimensionOf(const Operand& operand, size_t axis) {
    std::optional<size_t> found;
    for (size_t i = 0; i < operand.dimensions.size(); ++i) {
      const Dimension& dimension = operand.dimensions[i];
      if (std::none_of(dimension.terms.begin(), dimension.terms.end(),
                       [&](auto& term) { return term.axis == axis; }))
        continue;
      if (found || dimension.bareAxis() != axis) return std::nullopt;
      found = i;
    }
    return operand.motions[axis].isRegular ? found : std::nullopt;
  }

  bool isOnlyUse(const Operand& input) const {
    return std::count_if(stage_.inputs.begin(), stage_.inputs.end(),
                         [&](auto& other) { return other.buffer == input.buffer; }) == 1;
  }

  double reuseOf(const Operand& input) const { return pointsIn(whole_) / input.elementsOver(whole_); }

  bool canPack(const Operand& input, size_t axis) const {
    bool isConstant = isConstant_[&input - stage_.inputs.data()];
    bool varies = false;
    for (size_t other = 0; other < whole_.size(); ++other)
      varies = varies || (isReduced(other) && input.motions[other].isUsed);
    return varies && dimensionOf(input, axis) && isOnlyUse(input) && !stage_.hasConditions &&
           (isConstant || reuseOf(input) >= 2);
  }

  /// The tile with narrow factors converted once, on their way into copies, or fed to a dot instruction.
  std::optional<RegisterTile> withConversions(RegisterTile tile) const {
    if (!stage_.factors) return std::nullopt;
    auto [left, right] = *stage_.factors;
    DType sum = stage_.output().buffer->type;
    DType a = stage_.inputs[left].buffer->type;
    DType b = stage_.inputs[right].buffer->type;
    if (sum.isFloat()) {
      if (sum.bits < 32 || (a == sum && b == sum) || a.bits > sum.bits || b.bits > sum.bits)
        return std::nullopt;
      for (size_t i : {left, right}) {
        const Operand& input = stage_.inputs[i];
        if (input.buffer->type != sum && input.buffer->type.isFloat() && reuseOf(input) >= 8)
          tile.feeds[i].widened = sum;
      }
      tile.operations = 1 + (a != sum && tile.feeds[left].widened.isVoid() ? 0.5 : 0) +
                        (b != sum && tile.feeds[right].widened.isVoid() ? 0.5 : 0);
      return tile;
    }
    if (sum.bits != 32) return std::nullopt;
    auto holds = [](DType wide, DType narrow) {
      return wide == narrow || (narrow.isInteger() && wide.isSigned() && wide.bits > narrow.bits);
    };
    const DotInstruction* chosen = nullptr;
    for (const DotInstruction& dot : machine_.dots) {
      bool isExact = (dot.left == a && dot.right == b) || (dot.left == b && dot.right == a);
      // Lowering shifts one of two like bytes into the other kind.
      bool isShifted =
          dot.terms == 4 && a == b && a.isInteger() && a.bits == 8 && !(chosen && chosen->terms == 4);
      bool fits = isExact || isShifted || (dot.left == dot.right && holds(dot.left, a) && holds(dot.left, b));
      if (fits && (!chosen || dot.terms > chosen->terms || (isExact && dot.terms == chosen->terms)))
        chosen = &dot;
    }
    if (!chosen) return std::nullopt;
    std::optional<size_t> dotAxis = findDotAxis(tile, chosen->terms, false);
    if (!dotAxis) dotAxis = findDotAxis(tile, chosen->terms, true);
    if (!dotAxis) return std::nullopt;
    tile.dotAxis = *dotAxis;
    tile.dotTerms = chosen->terms;
    tile.hasExcessRow = chosen->terms == 4 && a == b && (chosen->left != a || chosen->right != b);
    // The instruction for 16-bit pairs leaves the addition to a second one.
    tile.operations = chosen->terms == 2 ? 1.2 : 1;
    for (size_t i : {left, right}) {
      const Operand& input = stage_.inputs[i];
      tile.feeds[i].isRegrouped = !tile.feeds[i].isPacked && !input.motions[*dotAxis].isContiguous();
      if (chosen->left.bits > input.buffer->type.bits && reuseOf(input) >= 4)
        tile.feeds[i].widened = chosen->left;
    }
    return tile;
  }

  /// A reduced axis whose adjacent values are adjacent in memory for every input, after packing.
  std::optional<size_t> findDotAxis(const RegisterTile& tile, int64_t terms, bool mayRegroup) const {
    for (size_t axis = whole_.size(); axis-- > 0;) {
      bool works = isReduced(axis) && whole_[axis] % terms == 0 &&
                   (!isReduced(tile.vectorAxis) || axis == tile.vectorAxis);
      for (size_t i = 0; works && i < stage_.inputs.size(); ++i) {
        const Operand& input = stage_.inputs[i];
        const Motion& across = input.motions[tile.vectorAxis];
        bool regroups = mayRegroup && axis != tile.vectorAxis && !input.motions[axis].isContiguous() &&
                        across.isRegular && across.period == 0 &&
                        (across.stride == 0 || across.stride == 1) && reuseOf(input) >= 8 &&
                        !stage_.hasConditions;
        works = tile.feeds[i].isPacked || regroups
                    ? dimensionOf(input, axis).has_value()
                    : input.motions[axis].isContiguous() &&
                          (axis == tile.vectorAxis || across.stride == 0 || across.stride == terms);
      }
      if (works) return axis;
    }
    return std::nullopt;
  }

  /// The smallest step, in bytes, that the reduction takes through an input.
  int64_t reductionStride(const Operand& input) const {
    int64_t stride = 0;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      int64_t step = std::abs(input.motions[axis].stride) * input.elementBytes();
      if (isReduced(axis) && step != 0 && whole_[axis] > 4)
        stride = stride == 0 ? step : std::min(stride, step);
    }
    return stride;
  }

  bool slidesAlong(const Operand& input, size_t axis) const {
    return llvm::any_of(llvm::seq(whole_.size()),
                        [&](size_t reduced) { return isReduced(reduced) && slideOf(input, axis, reduced); });
  }

  double terms() const { return pointsIn(whole_) / stage_.output().elementsOver(whole_); }
  bool isShort() const { return terms() <= kFewTerms; }

  static double instructionsInStep(const RegisterTile& tile) {
    double instructions = tile.operations * static_cast<double>(tile.vectors);
    for (const RegisterTile::Rows& rows : tile.rows) instructions *= static_cast<double>(rows.count);
    return instructions;
  }

  bool unrollsWhole(const RegisterTile& tile) const {
    auto staysRolled = [&](size_t axis) {
      return isReduced(axis) &&
             (axis == tile.vectorAxis || stage_.axes[axis].isSymbolic ||
              (axis != tile.windowAxis && !tile.rows.empty() && slides(tile.rows[0].axis, axis)));
    };
    return instructionsInStep(tile) * terms() <= kMostUnrolled &&
           llvm::none_of(llvm::seq(whole_.size()), staysRolled);
  }

  /// Whether the rows that a tile reduces along fit the first-level cache together.
  bool rowsStayNear(const RegisterTile& tile) const {
    double rows = 0;
    for (const RegisterTile::Rows& unrolled : tile.rows) rows += static_cast<double>(unrolled.count);
    return rows * terms() * static_cast<double>(stage_.narrowestBytes) <=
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
      stream.loads = 1;
    } else if (!motion.isRegular || (!staysInPeriod && tile.width() % motion.period != 0)) {
      stream.loads = 3 * lanes;
    } else if (motion.stride == 0) {
      stream.hasVectors = !staysInPeriod;
      stream.loads = staysInPeriod || motion.period >= tile.lanes ? 1 : 2;
    } else if (motion.stride == 1 || (tile.dotTerms > 1 && motion.stride == tile.dotTerms)) {
      bool isScattered = !isReduced(tile.vectorAxis) && !isShort() && reuseOf(input) >= 2 &&
                         input.bytesOver(whole_) > static_cast<double>(machine_.l1Bytes);
      stream.loads = !isScattered ? 1 : reductionStride(input) >= kFarBytes ? 8 : 2;
      if (isReduced(tile.vectorAxis) && reuseOf(input) >= 8 && !rowsStayNear(tile)) stream.loads = 2.5;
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
    if (isWide() && stream.hasVectors && tile.dotTerms == 1)
      stream.loads *= std::min(lanes / machine_.lanesOf(input.buffer->type), 1.0);
    if (std::optional<double> slide =
            tile.windowAxis ? slideOf(input, tile.rows[0].axis, *tile.windowAxis) : std::nullopt) {
      auto taps = static_cast<double>(whole_[*tile.windowAxis]);
      auto rows = static_cast<double>(tile.rows[0].count);
      stream.loads *= std::min((*slide * (rows - 1) + taps) / (rows * taps), 1.0);
    }
    return stream;
  }

  int64_t registersFor(const RegisterTile& tile) const {
    int64_t accumulators = tile.vectors * static_cast<int64_t>(stage_.outputs.size());
    int64_t shortestSide = tile.vectors;
    for (const RegisterTile::Rows& rows : tile.rows) {
      accumulators *= rows.count;
      if (tile.rows.size() > 1) shortestSide = std::min(tile.rows[0].count, tile.rows[1].count);
    }
    int64_t temporaries = tile.operations > 2 ? 6 : tile.operations > 1 || !machine_.hasFma ? 2 : 1;
    if (tile.hasExcessRow) temporaries += shortestSide + 1;
    if (tile.windowAxis) {
      int64_t held = 0;
      for (const Operand& input : stage_.inputs) {
        bool slides = slideOf(input, tile.rows[0].axis, *tile.windowAxis).has_value();
        held += (whole_[*tile.windowAxis] - (slides ? 1 : 0)) *
                (input.motions[tile.vectorAxis].isUsed ? tile.vectors : 1);
      }
      return accumulators + held + temporaries;
    }
    return accumulators + (tile.rows.empty() ? 1 : shortestSide) + temporaries;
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

  /// Keeps a panel within the second-level cache, and a strided input that is read once down to few streams.
  void chooseReductionBlock(RegisterTile& tile) const {
    if (isReduced(tile.vectorAxis)) return;
    size_t longest = tile.vectorAxis;
    double terms = 1;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      if (!isReduced(axis)) continue;
      terms *= static_cast<double>(whole_[axis]);
      if (!isReduced(longest) || whole_[axis] > whole_[longest]) longest = axis;
    }
    tile.blockedAxis = longest;
    for (size_t i = 0; i < stage_.inputs.size(); ++i) {
      const Operand& input = stage_.inputs[i];
      if (!tile.streams[i].hasVectors || !input.motions[longest].isUsed) continue;
      double panel = terms * static_cast<double>(tile.width() * input.elementBytes());
      auto parts = static_cast<int64_t>(std::ceil(panel * 2 / static_cast<double>(machine_.l2Bytes)));
      constexpr int64_t kStreams = 8;
      if (reuseOf(input) >= 8 && parts > 1) {
        tile.reductionBlock = ceilDiv(ceilDiv(whole_[longest], 2 * parts), 16) * 16;
      } else if (!tile.feeds[i].isPacked && reuseOf(input) < 8 && reductionStride(input) >= kFarBytes &&
                 input.bytesOver(whole_) > static_cast<double>(machine_.l2Bytes) &&
                 whole_[tile.vectorAxis] > 2 * tile.width()) {
        // The accumulators go through memory once for each block, which more rows need longer to repay.
        tile.reductionBlock = tile.rows.empty() ? kStreams : 8 * kStreams;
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
           (tile.vectors <= 2 && instructionsInStep(tile) <= 8 * tile.operations);
  }

  void consider(RegisterTile tile) {
    if (registersFor(tile) > machine_.vectorRegisters || !suitsAnyLength(tile)) return;
    tile.isUnrolled = unrollsWhole(tile);
    for (size_t i = 0; i < stage_.inputs.size(); ++i) tile.streams.push_back(streamOf(i, tile));
    double cycles = cyclesFor(stage_, tile, whole_, machine_) + copyCycles(tile);
    // A transposed tile sweeps its rows once for each panel, which hurts when they come from far away.
    auto isFarRows = [&](const Operand& input) {
      return !tile.rows.empty() &&
             std::abs(input.motions[tile.rows[0].axis].stride) * input.elementBytes() >= kFarBytes &&
             input.bytesOver(whole_) > static_cast<double>(machine_.l2Bytes);
    };
    if (tile.isTransposed && tile.dotTerms == 1) {
      cycles *= std::any_of(stage_.inputs.begin(), stage_.inputs.end(), isFarRows) ? 1.12 : 1.04;
    }
    // A tile that takes whole periods of each input finds them at constant offsets, and decodes each once.
    for (const Operand& input : stage_.inputs) {
      int64_t period = input.motions[tile.vectorAxis].period;
      if (period > 0 && period <= 4 * tile.lanes && tile.width() % period != 0) cycles *= 1.2;
    }
    // The prefetchers follow a stream best when each step takes whole lines of it.
    for (const Operand& input : stage_.inputs) {
      if (isReduced(tile.vectorAxis) && input.motions[tile.vectorAxis].isContiguous() && reuseOf(input) < 2 &&
          tile.width() * input.elementBytes() <
              std::min<int64_t>(machine_.cacheLineBytes, whole_[tile.vectorAxis])) {
        cycles *= 1.2;
      }
    }
    // Each tail is more code to compile, so an even fit wins a near tie.
    if (whole_[tile.vectorAxis] % tile.width() != 0 || stage_.axes[tile.vectorAxis].isSymbolic) {
      cycles *=
          1 + (stage_.axes[tile.vectorAxis].isSymbolic ? 0.01 * static_cast<double>(tile.vectors) : 0.005);
    }
    for (const RegisterTile::Rows& rows : tile.rows)
      cycles *= whole_[rows.axis] % rows.count == 0 ? 1 : isWide() ? 1.03 : 1.003;
    cycles *= 1 + 0.001 * static_cast<double>(registersFor(tile));
    // With none to spare, the register allocator often spills one.
    if (registersFor(tile) == machine_.vectorRegisters) cycles *= 1.03;
    // A short reduction waits on memory, which is fastest read in order, and each border repeats its code.
    if (isShort()) {
      for (const Operand& input : stage_.inputs) cycles += input.bytesOver(whole_) / kStreamBandwidth;
      cycles *= 1 + 0.004 * (tile.isUnrolled ? instructionsInStep(tile) * terms() : 1.5 * kMostUnrolled);
    }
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

  bool slides(size_t rows, size_t reduced) const {
    return isReduced(reduced) &&
           std::any_of(stage_.inputs.begin(), stage_.inputs.end(),
                       [&](const Operand& input) { return slideOf(input, rows, reduced); });
  }

  void searchWindows(RegisterTile tile) {
    constexpr int64_t kMostTaps = 7;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      if (axis == tile.vectorAxis || whole_[axis] > kMostTaps || !slides(tile.rows[0].axis, axis)) continue;
      tile.windowAxis = axis;
      consider(tile);
    }
  }

  void searchRows(RegisterTile& tile, size_t firstAxis) {
    consider(tile);
    if (tile.rows.size() == 1 && tile.dotTerms == 1) searchWindows(tile);
    if (tile.rows.size() == (isReduced(tile.vectorAxis) ? 2 : 1)) return;
    for (size_t axis = whole_.size(); axis-- > firstAxis;) {
      if (axis == tile.vectorAxis || isReduced(axis)) continue;
      if (!sharesAnInput(axis) && (!tile.rows.empty() || whole_[tile.vectorAxis] >= 8 * tile.lanes)) continue;
      for (int64_t count = 2; count <= mostRows(axis); ++count) {
        tile.rows.push_back({axis, count});
        if (registersFor(tile) <= machine_.vectorRegisters) searchRows(tile, axis + 1);
        tile.rows.pop_back();
      }
    }
  }

  void searchShapes(RegisterTile tile) {
    constexpr int64_t kMostVectors = 8;
    if (isReduced(tile.vectorAxis)) tile.lanes *= tile.dotTerms;
    int64_t most = std::min(kMostVectors, ceilDiv(whole_[tile.vectorAxis], tile.lanes));
    // On a wide unit, part of a register costs more than a whole one, in a tile or in the copy that feeds it.
    int64_t step = 1;
    for (const Operand& input : stage_.inputs) {
      if (isWide() && (tile.dotTerms == 1 || !isReduced(tile.vectorAxis)))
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

}  // namespace

std::optional<double> slideOf(const Operand& input, size_t rows, size_t reduced) {
  for (const Dimension& dimension : input.dimensions) {
    auto scaleOf = [&](size_t axis) {
      auto term = std::find_if(dimension.terms.begin(), dimension.terms.end(),
                               [&](auto& t) { return t.axis == axis; });
      return term == dimension.terms.end() || dimension.isIrregular ? 0 : term->scale;
    };
    if (scaleOf(rows) != 0 && scaleOf(reduced) != 0) return scaleOf(rows) / scaleOf(reduced);
  }
  return std::nullopt;
}

int64_t RegisterTile::grain(size_t axis) const {
  for (const Rows& unrolled : rows) {
    if (unrolled.axis == axis) return unrolled.count;
  }
  return axis == vectorAxis ? width() : 1;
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
