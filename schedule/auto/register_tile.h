#pragma once

// The innermost part of a reduction's plan: which accumulators live in registers, and what feeds them.

#include <vector>

#include "tirc/ir/machine.h"
#include "tirc/schedule/auto/ranking.h"
#include "tirc/schedule/auto/stage.h"

namespace tirc::autos {

/// Rows that are this far apart compete for cache sets and defeat the prefetcher.
inline constexpr int64_t kFarBytes = 1024;

/// Whether registers outgrow x86's, and so have no halves that an instruction can take alone.
inline bool isWide(const Machine& machine) { return machine.vectorBytes > 64; }

/// How an input reaches the tile.
struct Feed {
  /// Through a copy laid out in panels as wide as the tile.
  bool isPacked = false;
  /// Through a copy in which the terms of each dot product are adjacent, and that is otherwise as it was.
  bool isRegrouped = false;
  /// Through a copy of this wider type; void if it is read as it is.
  DType widened;

  bool isCopied() const { return isPacked || isRegrouped || !widened.isVoid(); }
};

/// Short reductions, such as a window's, are unrolled while the code stays within this many instructions.
inline constexpr double kMostUnrolled = 112;

struct RegisterTile {
  struct Rows {
    size_t axis;
    int64_t count;
  };

  /// The axis that runs across lanes. If it is reduced over, the lanes are combined at the end.
  size_t vectorAxis = 0;
  int64_t lanes = 1;
  int64_t vectors = 1;
  /// Unrolled axes, each copy with accumulators of its own.
  std::vector<Rows> rows;
  /// A short reduced axis that slides along the rows, as a filter's does. It is unrolled inside them, so that
  /// neighbouring rows share their loads.
  std::optional<size_t> windowAxis;
  /// With a dot instruction, each lane takes `dotTerms` adjacent values of `dotAxis` at once.
  size_t dotAxis = 0;
  int64_t dotTerms = 1;
  /// Whether one more row of accumulators corrects for bytes of the wrong kind.
  bool hasExcessRow = false;
  /// Unless 0, the reduction along `blockedAxis` goes in blocks of this many values, each sweeping all tiles.
  size_t blockedAxis = 0;
  int64_t reductionBlock = 0;
  /// For each of the stage's inputs.
  std::vector<Feed> feeds;
  /// Whether the accumulators lie across the output, and are transposed on their way to it.
  bool isTransposed = false;

  /// What an input costs in each step of the reduction: `loads` for each of its vectors or broadcasts.
  struct Stream {
    bool hasVectors = false;
    std::vector<bool> movesWithRows;
    double loads = 1;
    /// These take the ports of the arithmetic.
    double shuffles = 0;
  };
  std::vector<Stream> streams;
  double operations = 1;
  /// Whether the whole reduction is straight-line code, so that one tile overlaps the next.
  bool isUnrolled = false;

  int64_t width() const { return lanes * vectors; }
  /// The multiple in which an axis is best taken.
  int64_t grain(size_t axis) const;
  /// Its arithmetic for one term.
  double instructionsInStep() const;
};

/// The best tiles with their lanes along one of `axes`. `isConstant` says of each input whether it may be
/// repacked ahead of time, for nothing.
Ranking<RegisterTile> rankRegisterTiles(const Stage& stage, const std::vector<size_t>& axes,
                                        const std::vector<bool>& isConstant, const Machine& machine);

std::string describe(const Stage& stage, const RegisterTile& tile);

}  // namespace tirc::autos
