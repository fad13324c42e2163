#include "tirc/compiler/lower/lanes.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include <bit>

#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Offsets beyond this are of no use as a pattern, and their differences cannot overflow.
constexpr int64_t kMaxOffset = int64_t{1} << 40;

struct Lane {
  Expr vector;
  int position = 0;
};

Lane findLane(const std::vector<Expr>& vectors, int position) {
  for (const Expr& vector : vectors) {
    if (position >= vector.type().lanes) {
      position -= vector.type().lanes;
    } else if (vector.op() == Op::Shuffle) {
      return findLane(vector.operands(), vector.as<Call>()->selection[position]);
    } else {
      return {vector, position};
    }
  }
  internalError("a shuffle selects a lane that does not exist");
}

std::vector<int> countingFrom(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

int64_t LanePattern::span() const { return *llvm::max_element(offsets) + 1; }

std::optional<LanePattern> asLanePattern(const Facts& facts, const Expr& index, const Var& lane, int lanes) {
  auto [rest, dependent] = separate(facts, index, {lane});
  LanePattern pattern;
  for (int value = 0; value < lanes; ++value) {
    std::optional<int64_t> offset = substitute(dependent, lane, intImm(value, lane.type())).constant();
    if (!offset || *offset > kMaxOffset || *offset < -kMaxOffset) return std::nullopt;
    pattern.offsets.push_back(*offset);
  }
  int64_t least = *llvm::min_element(pattern.offsets);
  for (int64_t& offset : pattern.offsets) offset -= least;
  pattern.base = facts.simplify(rest + least);
  return pattern;
}

std::optional<int64_t> constantStride(const Facts& facts, const Element& element, const Var& var) {
  if (!dependsOn(element.indices, var)) return 0;
  std::optional<Strided> strided = asStrided(facts, flatIndex(element, kInt64), var);
  return strided ? strided->stride.constant() : std::nullopt;
}

Expr paddedRow(const Expr& length, DType element, const Machine& machine) {
  int64_t count = length.constant().value_or(0);
  if (count <= 0 || !machine.hasCheapMasks || machine.vectorBytes > machine.cacheLineBytes ||
      element.isVector())
    return length;
  int64_t lanes = std::min<int64_t>(machine.lanesOf(element), std::bit_ceil<uint64_t>(count));
  return ceilDiv(cast(kInt64, length), lanes) * lanes;
}

bool isTransposed(const Facts& facts, const Element& element, const Var& lane, const Var& step) {
  if (!dependsOn(element.indices, lane) || constantStride(facts, element, step) != 1) return false;
  std::optional<Strided> rows = asStrided(facts, flatIndex(element, kInt64), lane);
  return rows && rows->stride.constant().value_or(Interval::kInfinity) > kMaxShuffledStride;
}

bool movesWith(const Facts& facts, const Element& element, const Var& var) {
  return llvm::any_of(element.indices, [&](const Expr& index) {
    if (!uses(index, var) || index.type().isVector()) return false;
    std::optional<Strided> strided = asStrided(facts, cast(kInt64, index), var);
    if (!strided) return false;
    Interval stride = facts.bounds(strided->stride);
    return stride.low > 0 || stride.high < 0;
  });
}

Expr pickLanes(const std::vector<Expr>& vectors, const std::vector<int>& selection) {
  std::vector<Expr> sources;
  std::vector<int> starts{0};
  std::vector<int> picked;
  for (int position : selection) {
    Lane lane = findLane(vectors, position);
    size_t source =
        llvm::find_if(sources, [&](const Expr& seen) { return equal(seen, lane.vector); }) - sources.begin();
    if (source == sources.size()) {
      sources.push_back(lane.vector);
      starts.push_back(starts.back() + lane.vector.type().lanes);
    }
    picked.push_back(starts[source] + lane.position);
  }
  if (sources.size() == 1) {
    if (picked == countingFrom(0, starts.back())) return sources.front();
    if (sources.front().op() == Op::Broadcast)
      return broadcast(sources.front()[0], static_cast<int>(picked.size()));
  }
  return shuffle(std::move(sources), std::move(picked));
}

Expr sliceLanes(const Expr& vector, int first, int count) {
  return pickLanes({vector}, countingFrom(first, count));
}

Expr concatenate(const std::vector<Expr>& vectors) {
  int lanes = 0;
  for (const Expr& vector : vectors) lanes += vector.type().lanes;
  return pickLanes(vectors, countingFrom(0, lanes));
}

Expr interleave(const std::vector<Expr>& vectors) {
  int lanes = vectors.front().type().lanes;
  std::vector<int> selection;
  for (int lane = 0; lane < lanes; ++lane) {
    for (size_t vector = 0; vector < vectors.size(); ++vector) selection.push_back(vector * lanes + lane);
  }
  return pickLanes(vectors, selection);
}

Expr advanced(const Expr& index, int64_t distance) {
  RampIndex parts = *asRampIndex(index);
  return parts.base + (parts.offset + distance);
}

std::vector<Expr> denseIndices(const Element& origin, Interval distances) {
  std::vector<Expr> indices = origin.indices;
  Expr first = advanced(indices.back(), distances.low);
  indices.back() = ramp(first, intImm(1, first.type()), static_cast<int>(distances.high - distances.low + 1));
  return indices;
}

Expr denseLoad(const Element& origin, Interval distances, Span span) {
  return load(origin.buffer, denseIndices(origin, distances), {}, span);
}

std::optional<RampIndex> asRampIndex(const Expr& index) {
  if (index.type().isVector() && index.op() != Op::Ramp) return std::nullopt;
  RampIndex result = index.op() == Op::Ramp ? RampIndex{index[0], 0, index[1]} : RampIndex{index};
  Expr base = result.base;
  if (std::optional<int64_t> value = base.constant())
    return RampIndex{intImm(0, base.type()), *value, result.stride};
  if ((base.op() == Op::Add || base.op() == Op::Sub) && base[1].constant()) {
    result.offset = base.op() == Op::Add ? *base[1].constant() : -*base[1].constant();
    result.base = base[0];
  }
  return result;
}

}  // namespace tirc::lower
