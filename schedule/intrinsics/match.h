#pragma once

#include <vector>

#include "tirc/schedule/edit.h"

namespace tirc {

/// What a description's parameters stand for in a block.
struct IntrinsicMatch {
  /// For each parameter that is a buffer, the region of the program's buffer.
  std::vector<Region> operands;
  /// The scalar parameters and symbolic sizes.
  VarMap<Expr> values;
};

/// Proves that the body of the block at the end of `path` computes what the intrinsic describes, or refuses
/// with the first difference. Inner blocks, loops of extent 1 and the width of indices do not count.
IntrinsicMatch matchDescription(const Edit& edit, const Path& path, const TensorIntrinsic& intrinsic);

}  // namespace tirc
