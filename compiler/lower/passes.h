#pragma once

#include <string_view>

#include "tirc/compiler/lower/lower.h"

namespace tirc::lower {

struct PassContext {
  const Machine& machine;
  Remarks& remarks;

  /// The type of loop counters and flat indices.
  DType indexType() const { return kInt64.withBits(machine.addressBits); }
};

// A pass gives the function's new body. Those after remove-blocks take any function without blocks.
#define TIRC_PASS(function, name, summary) Stmt function(const Function&, const PassContext&);
#include "tirc/compiler/lower/passes.def"
#undef TIRC_PASS

inline constexpr std::string_view kAutoUnrollKey = "pragma_auto_unroll_max_step";

inline constexpr std::string_view kPrefetchKey = "tirc.prefetch";

inline constexpr std::string_view kStackScope = "local";
/// Accumulators whose lanes may all be read and written, whatever the mask: a lane that is off is never used.
inline constexpr std::string_view kTileScope = "local.tirc_tile";
/// Accumulators whose lanes may all be read, and where a lane that is off keeps its value.
inline constexpr std::string_view kPartialScope = "local.tirc_partial";

/// Whether a buffer is small enough to live in registers, spills included.
inline bool isTileSized(int64_t bytes, const Machine& machine) {
  return bytes <= int64_t{2} * machine.vectorRegisters * machine.vectorBytes;
}

inline bool isAccumulator(const Buffer& buffer) {
  return buffer->scope == kTileScope || buffer->scope == kPartialScope;
}

}  // namespace tirc::lower
