#pragma once

// Lowering turns a scheduled function into one that codegen can emit: no blocks, only serial and parallel
// loops, explicit vectors and flat indices. docs/lowering.md describes each pass.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/machine.h"

namespace tirc {

/// Limits on what a schedule may ask for. Past them lowering refuses with `too-large`.
inline constexpr int64_t kMaxUnrolledExtent = 65536;
inline constexpr int64_t kMaxScratchBytes = int64_t{1} << 46;

/// What became of a loop that the schedule vectorized.
struct LoopRemark {
  std::string loop;
  Span span;
  /// The widest vector that it runs in; 1 if it was scalarised.
  int lanes = 1;
  /// Why it was scalarised; empty if it was not.
  std::string reason;
};

/// A scratch buffer after it has shrunk to the region used.
struct ScratchRemark {
  enum class Place : uint8_t { Registers, Stack, Heap, Vtcm };

  std::string buffer;
  Span span;
  Place place = Place::Heap;
  /// Depends on the symbolic sizes unless `bytes.constant()` has a value.
  Expr bytes;
  /// Whether each thread has a copy.
  bool perThread = false;
};

struct Remarks {
  std::vector<LoopRemark> loops;
  std::vector<ScratchRemark> scratch;
};

struct LowerOptions {
  /// The last pass to run; empty runs them all.
  std::string stopAfter;
  /// Filled in when not null.
  Remarks* remarks = nullptr;
};

struct PassInfo {
  std::string_view name;
  std::string_view summary;
};

/// The pipeline's passes in order, then those that run only when named.
std::vector<PassInfo> loweringPasses();

/// Throws an Error for a loop that cannot run as its kind says, an access that is certainly out of range and
/// a call that cannot run. An unknown pass name is an error that lists the names.
Function lowerFunction(const Function& function, const Machine& machine, const LowerOptions& options = {});

/// Runs one pass, after only those that it takes to remove the blocks.
Function runPass(std::string_view name, const Function& function, const Machine& machine,
                 Remarks* remarks = nullptr);

}  // namespace tirc
