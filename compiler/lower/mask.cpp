#include "tirc/compiler/lower/mask.h"

#include <algorithm>
#include <bit>
#include <map>

#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// From this vector size on, x86 has masked loads of 32- and 64-bit elements that cost little.
constexpr int kMaskedLoadBytes = 32;

int firstLane(const Mask& mask) { return static_cast<int>(*mask.first.constant()); }
int laneCount(const Mask& mask) { return static_cast<int>(*mask.end.constant()) - firstLane(mask); }

std::vector<Expr> rampIndices(const StridedElements& elements, int first, int count) {
  std::vector<Expr> indices = elements.first.indices;
  Expr start = indices.back() + elements.stride * first;
  if (std::optional<int64_t> stride = elements.stride.constant())
    start = advanced(indices.back(), *stride * first);
  indices.back() = ramp(start, elements.stride, count);
  return indices;
}

/// Whether a narrower vector beats a mask. One whose length is a power of two is a single instruction.
bool prefersNarrowing(const StridedElements& elements, const Mask& mask, const Machine& machine,
                      bool isLoad) {
  if (!mask.isConstant()) return false;
  if (!elements.stride.is(1) || (mask.first.is(0) && std::has_single_bit<unsigned>(laneCount(mask))))
    return true;
  bool hasMaskedLoad = machine.vectorBytes == kMaskedLoadBytes && elements.first.buffer->type.bits >= 32;
  return !machine.hasCheapMasks && !(isLoad && hasMaskedLoad);
}

/// The lanes that are on, by their offsets. Of those with one offset, the last is kept.
std::map<int64_t, int> lanesByOffset(const std::vector<int64_t>& offsets, const Mask& mask) {
  std::map<int64_t, int> lanes;
  for (int lane = firstLane(mask); lane < firstLane(mask) + laneCount(mask); ++lane)
    lanes[offsets[lane]] = lane;
  return lanes;
}

/// The ranges that hold the offsets, where neighbours up to `maxStep` apart share a range.
std::vector<Interval> runsOf(const std::map<int64_t, int>& lanes, int64_t maxStep) {
  std::vector<Interval> runs;
  for (const auto& [offset, lane] : lanes) {
    if (runs.empty() || offset - runs.back().high > maxStep) runs.push_back(Interval::point(offset));
    runs.back().high = offset;
  }
  return runs;
}

}  // namespace

Mask Mask::full(int lanes) { return {lanes, intImm(0), intImm(lanes)}; }

Expr Mask::asVector(const Machine& machine) const {
  // Comparing numbers as wide as the data gives a mask that needs no packing.
  int bits = std::clamp<int>(std::bit_floor<unsigned>(machine.vectorBytes * 8 / lanes), 8, 32);
  DType type = lanes < (int64_t{1} << (bits - 1)) ? kInt32.withBits(bits)
               : lanes <= UINT8_MAX               ? kUInt8
                                                  : kInt32;
  Expr lane = ramp(intImm(0, type), intImm(1, type), lanes);
  Expr vector = other;
  if (!first.is(0)) vector = both(vector, ge(lane, cast(type, first)));
  if (!end.is(lanes)) vector = both(vector, lt(lane, cast(type, end)));
  return vector;
}

Expr Mask::any(const Machine& machine) const {
  if (isOccupied) return boolImm(true);
  if (!other) return lt(first, end);
  return ne(call(Op::ReduceMax, kUInt8, {cast(kUInt8.withLanes(lanes), asVector(machine))}), 0);
}

Mask Mask::widened(int factor) const {
  Expr repeated = other ? interleave(std::vector(factor, other)) : other;
  return {lanes * factor, first * factor, end * factor, repeated, isOccupied};
}

Expr loadStrided(const StridedElements& source, const Mask& mask, const Machine& machine, Span span) {
  const Buffer& buffer = source.first.buffer;
  if (mask.isFull() || !prefersNarrowing(source, mask, machine, true)) {
    return load(buffer, rampIndices(source, 0, mask.lanes), mask.asVector(machine), span);
  }
  int count = laneCount(mask);
  std::vector<int> selection(mask.lanes, count);
  for (int lane = 0; lane < count; ++lane) selection[firstLane(mask) + lane] = lane;
  Expr part = load(buffer, rampIndices(source, firstLane(mask), count), {}, span);
  return shuffle({part, constantOf(0, part.type())}, std::move(selection));
}

Stmt storeStrided(const StridedElements& target, const Expr& value, const Mask& mask, const Machine& machine,
                  Span span) {
  const Buffer& buffer = target.first.buffer;
  if (mask.isFull() || !prefersNarrowing(target, mask, machine, false)) {
    return Store{buffer, rampIndices(target, 0, mask.lanes), value, mask.asVector(machine), span};
  }
  return Store{buffer,
               rampIndices(target, firstLane(mask), laneCount(mask)),
               sliceLanes(value, firstLane(mask), laneCount(mask)),
               {},
               span};
}

Expr loadPattern(const Element& first, const std::vector<int64_t>& offsets, const Mask& mask, Span span) {
  std::vector<Expr> pieces;
  std::map<int64_t, int> positions;
  int total = 0;
  for (Interval run : runsOf(lanesByOffset(offsets, mask), kMaxShuffledStride)) {
    pieces.push_back(denseLoad(first, run, span));
    for (int64_t offset = run.low; offset <= run.high; ++offset) positions[offset] = total++;
  }
  pieces.push_back(constantOf(0, first.buffer->type));
  std::vector<int> selection(mask.lanes, total);
  for (int lane = firstLane(mask); lane < firstLane(mask) + laneCount(mask); ++lane)
    selection[lane] = positions[offsets[lane]];
  return pickLanes(pieces, selection);
}

Stmt storePattern(const Element& first, const std::vector<int64_t>& offsets, const Expr& value,
                  const Mask& mask, Span span) {
  std::map<int64_t, int> lanes = lanesByOffset(offsets, mask);
  Var held("lanes", value.type());
  std::vector<Stmt> stores;
  for (Interval run : runsOf(lanes, 1)) {
    std::vector<int> selection;
    for (int64_t offset = run.low; offset <= run.high; ++offset) selection.push_back(lanes[offset]);
    stores.emplace_back(
        Store{first.buffer, denseIndices(first, run), pickLanes({held}, selection), {}, span});
  }
  return Let{held, value, sequence(std::move(stores))};
}

}  // namespace tirc::lower
