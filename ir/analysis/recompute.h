#pragma once

// Whether a block may run at another time, or more than once.

#include "tirc/ir/analysis/dependence.h"

namespace tirc {

/// Within one iteration of the outermost `depth` loops, each element that the block writes gets a value that
/// depends on the element alone, however often and in whatever order it is computed. That is: among `all`,
/// only the block writes its outputs; different values of its spatial iterators touch different elements of
/// them; it uses no loop but through its iterators; a reduction starts with its init and takes each term
/// once; and what it reads of other buffers is settled. `all` needs only the accesses to the buffers that the
/// block uses.
std::optional<Conflict> findImpurity(const Function& function, const Accesses& all, NodeId block,
                                     size_t depth);

/// `findImpurity` finds nothing in the innermost block that holds all writes to `buffer`.
bool recomputesSameValues(const Function& function, const Accesses& all, const Buffer& buffer, size_t depth);

/// Whether the iterator counts terms of the block's reduction. Without an init, its kind means nothing.
inline bool isReducedOver(const Block& block, const BlockIter& iter) {
  return block.init && iter.kind == IterKind::Reduce;
}

}  // namespace tirc
