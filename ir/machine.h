#pragma once

#include <cstdint>
#include <vector>

#include "tirc/ir/dtype.h"

namespace tirc {

/// One instruction that adds, to each 32-bit lane, the products of `terms` adjacent narrow integers.
struct DotInstruction {
  DType left;
  DType right;
  int terms = 0;
};

/// What the auto-scheduler and lowering may know of a processor. Targets fill it in.
struct Machine {
  /// The width of a pointer, in which lowering computes loop counters and offsets.
  int addressBits = 64;
  int vectorBytes = 16;
  int vectorRegisters = 16;
  bool hasFloatVectors = true;
  bool hasFma = false;
  /// Whether a masked load or store costs about the same as a plain one, for every element type.
  bool hasCheapMasks = false;
  /// Whether an arithmetic instruction can take a scalar from memory and broadcast it for free.
  bool hasBroadcastOperands = false;
  /// Vector multiply-adds and vector loads started in each cycle, and the cycles a multiply-add takes.
  int fmaPorts = 2;
  int loadPorts = 2;
  int fmaLatency = 4;
  std::vector<DotInstruction> dots;

  int cacheLineBytes = 64;
  /// The first two are for each core; the last is shared.
  int64_t l1Bytes = int64_t{32} << 10;
  int64_t l2Bytes = int64_t{512} << 10;
  int64_t l3Bytes = int64_t{16} << 20;
  int threads = 1;

  /// Whether a buffer with an axis separator is a table of chunk pointers.
  bool hasChunkTables = false;
  /// The capacity of the `global.vtcm` scope; 0 where it is ordinary memory.
  int64_t vtcmBytes = 0;

  int lanesOf(DType type) const { return vectorBytes / static_cast<int>(type.element().bytes()); }
};

}  // namespace tirc
