#include "tirc/codegen/emit/accesses.h"

#include <algorithm>
#include <bit>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/lanes.h"

namespace tirc {
namespace {

/// Beyond this stride, loading every element between the lanes costs more than loading the lanes one by one.
constexpr int kLongestShuffledStride = 8;
constexpr int kLongestMaskedStride = 4;
/// Beyond this many lanes, an access to one lane at a time is a loop.
constexpr int kMostUnrolledLanes = 32;

MemoryAccess accessAt(const LaneAddresses& at, Value offset, Value mask = {}) {
  const DType element = at.type.element();
  Builder& builder = *at.base.builder;
  const int alignment = (element.isHandle() ? builder.indexType() : element).bytes();
  return {builder.advance(at.base, offset, element), alignment, at.aliasClass, mask};
}

MemoryAccess accessAt(const LaneAddresses& at, int64_t offset, Value mask = {}) {
  return accessAt(at, at.base.builder->index(offset), mask);
}

Value offsetsOf(const LaneAddresses& at) {
  Builder& builder = *at.base.builder;
  return at.offsets ? at.offsets
                    : laneNumbers(builder, builder.indexType().withLanes(at.type.lanes)) * at.stride;
}

Value reversed(Value x) { return x ? slice(x, x.lanes() - 1, x.lanes(), -1) : x; }

/// The same lanes from the last to the first.
LaneAddresses reversed(LaneAddresses at) {
  at.base = accessAt(at, (at.type.lanes - 1) * at.stride).address;
  at.stride = -at.stride;
  at.mask = reversed(at.mask);
  return at;
}

struct LaneRun {
  int first = 0;
  int count = 0;
};

/// The lanes that a constant mask leaves on, if they are adjacent.
std::optional<LaneRun> activeRun(const LaneAddresses& at) {
  const auto lanes = at.mask ? constantLanes(at.mask) : std::nullopt;
  if (!lanes) return std::nullopt;
  const auto first = std::find(lanes->begin(), lanes->end(), 1);
  const auto last = std::find(first, lanes->end(), 0);
  if (std::find(last, lanes->end(), 1) != lanes->end()) return std::nullopt;
  return LaneRun{static_cast<int>(first - lanes->begin()), static_cast<int>(last - first)};
}

LaneAddresses narrowed(LaneAddresses at, LaneRun run) {
  if (at.offsets) {
    at.offsets = slice(at.offsets, run.first, run.count);
  } else {
    at.base = accessAt(at, run.first * at.stride).address;
  }
  at.type = at.type.withLanes(run.count);
  at.mask = {};
  return at;
}

/// The dense span that holds the lanes, with the elements between them masked off.
LaneAddresses spanOf(LaneAddresses at) {
  Builder& builder = *at.base.builder;
  const DType flags = kBool.withLanes(at.type.lanes);
  std::vector<Value> masks(at.stride, builder.constant(flags, 0));
  masks[0] = at.mask ? at.mask : builder.constant(flags, 1);
  at.mask = interleave(masks);
  at.type = at.type.withLanes(at.mask.lanes());
  at.stride = 1;
  return at;
}

bool hasCheapMasks(const LaneAddresses& at) { return at.base.builder->target().machine.hasCheapMasks; }

/// Whole vectors that cover the lanes, the last moved back so that it ends at the last lane.
Value readAndShuffle(const LaneAddresses& at) {
  const int lanes = at.type.lanes;
  const int stride = at.stride;
  const int lastStart = (lanes - 1) * stride + 1 - lanes;
  std::vector<Value> parts;
  for (int part = 0; part < stride; ++part) {
    parts.push_back(at.base.builder->load(at.type, accessAt(at, std::min(part * lanes, lastStart))));
  }
  const int lastPart = (stride - 1) * lanes;
  return permute(concat(parts), lanes, [&](int lane) {
    const int element = lane * stride;
    return element < lastPart ? element : lastPart + element - lastStart;
  });
}

/// A gather of one register. Where its lanes lie between the first and the last, and those are close, a load
/// of that span and a permute are several times faster.
Value readPerhapsClose(const LaneAddresses& at, int window) {
  Builder& builder = *at.base.builder;
  const int lanes = at.type.lanes;
  const Value offsets = convert(kUInt32, at.offsets);
  const Value positions = offsets - repeat(slice(offsets, 0, 1), lanes);
  const Value last = minOf(slice(positions, lanes - 1, 1), window - 1);
  const auto gather = [&] { return readLanes(at); };
  const auto permuted = [&] {
    const Value inSpan = laneNumbers(builder, kUInt32.withLanes(window)) <= repeat(last, window);
    const Value span = builder.load(at.type.withLanes(window), accessAt(at, slice(at.offsets, 0, 1), inSpan));
    return builder.instructions().permute(span, positions);
  };
  return builder.choose(anyLane(positions > repeat(last, lanes)), gather, permuted);
}

/// Runs `access(offset, value)` for each lane that is on, in order, and joins what it gives.
Value accessEachLane(const LaneAddresses& at, Value stored, Callback<Value(Value, Value)> access) {
  Builder& builder = *at.base.builder;
  const DType element = at.type.element();
  std::vector<Value> operands{offsetsOf(at)};
  if (stored) operands.push_back(stored);
  if (at.mask) operands.push_back(at.mask);
  const auto accessLane = [&](const std::vector<Value>& lane) {
    const auto run = [&] { return access(lane[0], stored ? lane[1] : Value()); };
    return at.mask ? builder.choose(lane.back(), run, [&] { return builder.constant(element, 0); }) : run();
  };
  if (at.type.lanes > kMostUnrolledLanes || (at.mask && !constantLanes(at.mask))) {
    return forEachLane(operands, stored ? kVoid : element, accessLane);
  }
  std::vector<Value> results;
  for (int lane = 0; lane < at.type.lanes; ++lane) {
    std::vector<Value> scalars;
    for (const Value& operand : operands) scalars.push_back(slice(operand, lane, 1));
    results.push_back(accessLane(scalars));
  }
  return stored ? Value() : concat(results);
}

/// Tails are rare, so a slow masked access is worth a test for whether all its lanes are on.
Value unlessAllLanesAreOn(const LaneAddresses& at, Callback<Value()> masked,
                          Callback<Value(const LaneAddresses&)> plain) {
  if (!at.mask || constantLanes(at.mask)) return masked();
  const auto whole = [&] { return plain(narrowed(at, {0, at.type.lanes})); };
  return at.base.builder->choose(anyLane(~at.mask), masked, whole);
}

}  // namespace

Value readLanes(const LaneAddresses& at) {
  Builder& builder = *at.base.builder;
  const int lanes = at.type.lanes;
  const Value zero = builder.constant(at.type, 0);
  if (at.mask && at.ownsAllLanes) return select(at.mask, readLanes(narrowed(at, {0, lanes})), zero);
  const bool isDense = !at.offsets && at.stride == 1;
  const bool canMask = lanes > 1 && builder.instructions().masksLoads(at.type);
  if (const auto run = activeRun(at); run && (!isDense || !canMask || run->count == lanes)) {
    if (run->count == 0) return zero;
    const Value part = readLanes(narrowed(at, *run));
    return permute(concat({part, slice(zero, 0, 1)}), lanes, [&](int lane) {
      return lane >= run->first ? std::min(lane - run->first, run->count) : run->count;
    });
  }
  if (isDense && (canMask || !at.mask)) return builder.load(at.type, accessAt(at, 0, at.mask));
  if (!at.offsets && lanes > 1) {
    if (at.stride < 0) return reversed(readLanes(reversed(at)));
    if (!at.mask && at.stride == 0) return repeat(builder.load(at.type.element(), accessAt(at, 0)), lanes);
    // Vectors that are read just as they were written can stay in their registers.
    if (!at.mask && at.ownsAllLanes && at.stride > 1 && at.stride <= kLongestMaskedStride) {
      const DType whole = at.type.withLanes(std::bit_ceil<unsigned>(lanes) * at.stride);
      return slice(builder.load(whole, accessAt(at, 0)), 0, lanes, at.stride);
    }
    if (!at.mask && at.stride <= std::min(kLongestShuffledStride, lanes / 2)) return readAndShuffle(at);
    if (at.mask && canMask && at.stride > 1 && at.stride <= kLongestMaskedStride) {
      return slice(readLanes(spanOf(at)), 0, lanes, at.stride);
    }
  }
  const int registerLanes = builder.target().machine.lanesOf(at.type);
  const int registers = builder.instructions().permutedRegisters(at.type.element());
  if (at.mayBeClose && !at.mask && registers > 0 && lanes % registerLanes == 0) {
    std::vector<Value> pieces;
    for (int first = 0; first < lanes; first += registerLanes) {
      LaneAddresses piece = narrowed(at, {first, registerLanes});
      piece.mayBeClose = false;
      pieces.push_back(readPerhapsClose(piece, registers * registerLanes));
    }
    return concat(pieces);
  }
  if (lanes > 1 && builder.instructions().gathers(at.type) && (at.offsets || at.mask)) {
    return builder.load(at.type, accessAt(at, offsetsOf(at), at.mask));
  }
  const auto laneByLane = [&] {
    return accessEachLane(
        at, {}, [&](Value offset, Value) { return builder.load(at.type.element(), accessAt(at, offset)); });
  };
  const auto plain = [](const LaneAddresses& all) { return readLanes(all); };
  return lanes == 1 ? laneByLane() : unlessAllLanesAreOn(at, laneByLane, plain);
}

void writeLanes(const LaneAddresses& at, Value value) {
  Builder& builder = *at.base.builder;
  const int lanes = at.type.lanes;
  const bool isDense = !at.offsets && at.stride == 1;
  if (at.mask && at.ownsAllLanes && isDense) {
    const LaneAddresses whole = narrowed(at, {0, lanes});
    return writeLanes(whole, select(at.mask, value, readLanes(whole)));
  }
  const bool canMask = lanes > 1 && builder.instructions().masksStores(at.type);
  const bool masksCheaply = canMask && hasCheapMasks(at);
  if (const auto run = activeRun(at); run && (!isDense || !masksCheaply || run->count == lanes)) {
    if (run->count > 0) writeLanes(narrowed(at, *run), slice(value, run->first, run->count));
    return;
  }
  if (isDense && (masksCheaply || !at.mask)) return builder.store(value, accessAt(at, 0, at.mask));
  if (!at.offsets && lanes > 1) {
    if (at.stride < 0) return writeLanes(reversed(at), reversed(value));
    const bool beatsLanes = masksCheaply || (canMask && lanes >= kMostUnrolledLanes);
    if (beatsLanes && at.stride > 1 && at.stride <= kLongestMaskedStride) {
      return writeLanes(spanOf(at), stutter(value, at.stride));
    }
  }
  const auto masked = [&] {
    if (isDense && canMask) {
      builder.store(value, accessAt(at, 0, at.mask));
      return Value();
    }
    return accessEachLane(at, value, [&](Value offset, Value lane) {
      builder.store(lane, accessAt(at, offset));
      return Value();
    });
  };
  const auto plain = [&](const LaneAddresses& whole) {
    writeLanes(whole, value);
    return Value();
  };
  lanes == 1 ? masked() : unlessAllLanesAreOn(at, masked, plain);
}

}  // namespace tirc
