#pragma once

// The loops that a block gets when it moves into another loop. This only proposes: compute_at.cpp proves that
// the result computes the same values.

#include "tirc/schedule/edit.h"

namespace tirc {

enum class Role : uint8_t { Producer, Consumer };

/// The block, inside new loops over the part of its iterators that one iteration of `loop` needs from it (as
/// a producer) or makes possible (as a consumer). Null if nothing beneath the loop is linked to it.
Stmt attachedNest(const Function& function, const Path& block, const Path& loop, Role role,
                  bool preserveUnitLoops);

/// The same nest, with the block skipping the values of its iterators that it did not take before.
Stmt limitedToOldInstances(const Function& function, const Path& block, const Path& loop, const Stmt& nest);

/// How many loops two paths share, not counting either's last statement.
size_t sharedLoopCount(const Path& a, const Path& b);

}  // namespace tirc
