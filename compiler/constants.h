#pragma once

// Moves the repacking of constant operands out of a kernel, so that it can be done once.

#include <vector>

#include "tirc/ir/function.h"

namespace tirc {

/// The block annotation that marks a top-level nest as repacking.
inline constexpr std::string_view kRepackingKey = "meta_schedule.layout_rewrite_preproc";

struct Packing {
  /// Takes the sources and then the packed array.
  Function function;
  /// Positions among the parameters of the function before the split.
  std::vector<size_t> sources;
  /// The parameter that the packed array replaces.
  size_t replaced = 0;
};

struct SplitFunction {
  Function kernel;
  std::vector<Packing> packings;
};

/// Splits off the marked nests that read only `constants`, which are positions of parameters. A nest stays
/// where it is if the kernel still needs every parameter that it reads.
SplitFunction splitConstants(const Function& function, const std::vector<size_t>& constants);

}  // namespace tirc
