#pragma once

// How addresses move from lane to lane, and shuffles.

#include <optional>
#include <vector>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/ir/arith/affine.h"
#include "tirc/ir/machine.h"

namespace tirc::lower {

/// Strides up to this are read as whole vectors and shuffled.
inline constexpr int64_t kMaxShuffledStride = 4;
/// x86 shuffles fastest within blocks of this size, and moves whole blocks for free as it loads and stores
/// them.
inline constexpr int kShuffleBlockBytes = 16;

/// The length to give a scratch row that vectors run along. Where tails are masked, a constant one is whole
/// vectors, since a load that overlaps a masked store to the row before has to wait for it.
Expr paddedRow(const Expr& length, DType element, const Machine& machine);

/// An index that is `base + offsets[lane]` in each lane. The least offset is 0.
struct LanePattern {
  Expr base;
  std::vector<int64_t> offsets;

  int64_t span() const;
};
std::optional<LanePattern> asLanePattern(const Facts& facts, const Expr& index, const Var& lane, int lanes);

/// The elements from one iteration's access to the next one's, if that is a constant.
std::optional<int64_t> constantStride(const Facts& facts, const Element& element, const Var& var);

/// Whether the lanes are rows of an array, and `step` moves along them.
bool isTransposed(const Facts& facts, const Element& element, const Var& lane, const Var& step);

/// Whether different values of `var` certainly give different elements.
bool movesWith(const Facts& facts, const Element& element, const Var& var);

/// Lanes of the concatenation of `vectors`. It looks through shuffles, and gives a vector itself where the
/// selection is just that.
Expr pickLanes(const std::vector<Expr>& vectors, const std::vector<int>& selection);
Expr sliceLanes(const Expr& vector, int first, int count);
Expr concatenate(const std::vector<Expr>& vectors);
/// The first lane of each vector, then the second of each, and so on.
Expr interleave(const std::vector<Expr>& vectors);

/// `index + distance`, with one constant term, at the end.
Expr advanced(const Expr& index, int64_t distance);
/// The adjacent elements at these distances from `origin`.
std::vector<Expr> denseIndices(const Element& origin, Interval distances);
Expr denseLoad(const Element& origin, Interval distances, Span span = {});

/// A vector index `Ramp(base + offset, stride)`, whose base has no constant term.
struct RampIndex {
  Expr base;
  int64_t offset = 0;
  Expr stride;
};
/// The index must be in normal form. A scalar index has no stride.
std::optional<RampIndex> asRampIndex(const Expr& index);

}  // namespace tirc::lower
