#pragma once

// What the auto-scheduler knows of a block: its axes, and how each access moves along them. Nothing here is
// evidence for legality; the primitives prove each step.

#include <optional>
#include <string>
#include <vector>

#include "tirc/ir/function.h"

namespace tirc::autos {

/// For each axis of a stage, how many of its values are meant.
using Box = std::vector<int64_t>;

/// What planning takes a symbolic extent to be.
inline constexpr int64_t kAssumedExtent = 1024;

/// The rows of a stencil that spans more than this would not stay in registers.
inline constexpr int64_t kWidestStencil = 4;

struct Axis {
  Var iterator;
  NodeId loop = 0;
  int64_t extent = 1;
  bool isSymbolic = false;
  bool isReduction = false;
  /// Whether the body uses it other than in indices, as a padding condition does.
  bool isInValues = false;
};

/// How an access's address moves when one axis steps.
struct Motion {
  bool isUsed = false;
  /// False for a gather, or anything else that the fields below do not describe.
  bool isRegular = true;
  /// In elements. With a period, it holds within each aligned run of that many steps: `j // 8` has stride 0
  /// and period 8.
  int64_t stride = 0;
  int64_t period = 0;

  bool isContiguous() const { return isRegular && stride == 1; }
};

/// One index of an access, as far as sizes of boxes go: `spread + sum of scale * axis`.
struct Dimension {
  struct Term {
    size_t axis;
    double scale;
  };
  std::vector<Term> terms;
  /// How far apart the constant offsets of the accesses that were merged into this one are.
  int64_t spread = 0;
  /// Whether it is no sum of axes, as in a gather. Its terms are then the axes that it uses.
  bool isIrregular = false;
  int64_t extent = 1;

  /// The axis, if the index is nothing else.
  std::optional<size_t> bareAxis() const;
  int64_t sizeOver(const Box& box) const;
};

/// The accesses to one buffer that differ only by constants.
struct Operand {
  Buffer buffer;
  std::vector<Motion> motions;
  std::vector<Dimension> dimensions;
  int accesses = 1;

  int64_t elementBytes() const { return buffer->type.bytes(); }
  double elementsOver(const Box& box) const;
  /// The one dimension that `axis` indexes, bare.
  std::optional<size_t> dimensionOf(size_t axis) const;
  /// How far it moves along a reduced axis when `rows` steps by one, if the two index one dimension.
  std::optional<double> slideOf(size_t rows, size_t reduced) const;
  /// How many of a box's elements are adjacent in memory at a time.
  double runOver(const Box& box) const;
  double bytesOver(const Box& box) const { return elementsOver(box) * static_cast<double>(elementBytes()); }
};

/// A block directly under the root, in a perfect nest of its own with a loop for each iterator.
struct Stage {
  NodeId block = 0;
  std::string name;
  std::vector<Axis> axes;
  std::vector<Operand> outputs;
  /// Without the accumulators.
  std::vector<Operand> inputs;
  /// Vector instructions for each point, loads and stores aside.
  double operations = 0;
  /// The size of its expressions, with each repeat of a part counted.
  double nodes = 0;
  /// The sizes of the narrowest and the widest element that it loads, stores or computes with.
  int64_t narrowestBytes = 8;
  int64_t widestBytes = 1;
  bool hasConditions = false;
  /// Whether it is a reduction whose result may depend on the order of its terms, as an argmax's does.
  bool isOrdered = false;
  /// Set for a sum of products of two loads, each perhaps converted: their positions in `inputs`.
  std::optional<std::pair<size_t, size_t>> factors;
  /// Whether it is a repacking that is done ahead of time.
  bool isPrepared = false;

  const Operand& output() const { return outputs.front(); }
  bool isReduction() const;
  bool isReduced(size_t axis) const { return axes[axis].isReduction; }
  /// How many terms each result has.
  double terms() const;
  /// How often each element of an input is read.
  double reuseOf(const Operand& input) const;
  /// The smallest step, in bytes, that the reduction takes through an input.
  int64_t reductionStride(const Operand& input) const;
  /// Whether `reduced` is a window that some input slides along `rows`.
  bool slides(size_t rows, size_t reduced) const;
  Box wholeBox() const;
  bool reads(const Buffer& buffer) const;
  /// The axis along which the output is contiguous.
  std::optional<size_t> outputAxis() const;
  /// Of a stage with no reduction: an outer axis whose neighbouring values read the same elements.
  std::optional<size_t> stencilAxis() const;
  /// How many values of that axis are worth computing together, so that they share their loads.
  int64_t stencilRows() const;
};

double pointsIn(const Box& box);

/// The statements directly under the root, in order. Those that are not stages have no `stage`.
struct Nest {
  Stmt stmt;
  std::optional<Stage> stage;
  std::vector<Buffer> reads;
  std::vector<Buffer> writes;
};
Nest summarize(const Function& function, const Stmt& nest);
std::vector<Nest> summarize(const Function& function);

/// The block annotation of a repacking that `--const` does ahead of time; MetaSchedule's name for it.
inline constexpr std::string_view kPreparedKey = "meta_schedule.layout_rewrite_preproc";

}  // namespace tirc::autos
