#pragma once

// How transform_layout makes the padding of a new layout hold a value.

#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {

struct Padding {
  /// The buffer in its new layout, and variables for its indices.
  Buffer buffer;
  Domain elements;
  /// Over `elements`: where the padding is, what it holds, and the old indices of any other element.
  Expr condition;
  Expr value;
  std::vector<Expr> oldIndices;
};

/// Rebuilds over the new shape each nest that sweeps `old` in order and does nothing else, so that it stores
/// the padding too. Loads and declarations of `old` are left alone. Returns `body` itself if there is no such
/// nest.
Stmt padWhileSweeping(const Stmt& body, const Buffer& old, const Padding& padding);

/// Adds a block that fills the padding after the last writer's nest or, if nothing writes the buffer, one at
/// the start that assumes it filled. The function must already use the new buffer.
void padSeparately(Edit& edit, const Padding& padding);

}  // namespace tirc
