#pragma once

// Rearrangements of a vector's lanes. A scalar counts as a vector of one lane.

#include "tirc/codegen/builder/builder.h"

namespace tirc {

/// The vector whose lane `i` is lane `source(i)` of `x`.
Value permute(Value x, int lanes, Callback<int(int)> source);
/// `count` lanes from `first` on, `step` apart. Those past the end hold nothing.
Value slice(Value x, int first, int count, int step = 1);
Value concat(const std::vector<Value>& parts);
/// Lane 0 of each part, then lane 1 of each, and so on.
Value interleave(const std::vector<Value>& parts);
/// `x` again and again until it fills `lanes`.
Value repeat(Value x, int lanes);
/// Each lane `times` times before the next.
Value stutter(Value x, int times);
/// 0, 1, 2, ...
Value laneNumbers(Builder& builder, DType type);

/// Applies `piece` to matching runs of the operands, `lanes` lanes of the first at a time, and joins the
/// results. A short last run is padded with zeros.
Value inPieces(const std::vector<Value>& operands, int lanes,
               Callback<Value(const std::vector<Value>&)> piece);
/// Combines each run of adjacent lanes into one of `lanes` results, as a tree.
Value reduceLanes(Value x, int lanes, Callback<Value(Value, Value)> combine);
/// Whether any lane of a bool vector is true.
Value anyLane(Value mask);

/// Runs `body` on the operands' lanes, one lane at a time in a loop, and joins what it gives as lanes of
/// `result`, which may be void. For rare work, whose code should be short.
Value forEachLane(const std::vector<Value>& operands, DType result,
                  Callback<Value(const std::vector<Value>&)> body);

}  // namespace tirc
