#pragma once

// Taking a reduction's init out of its loops, for decompose_reduction and blockize.

#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {

/// Refuses unless running all instances of the block's init just before the nest keeps every value.
void checkInitCanRise(const Edit& edit, const BlockNest& nest);

struct InitNest {
  Stmt stmt;
  NodeId block = 0;
};

/// The block `NAME_init` beneath copies of the loops that feed its spatial iterators. `when`, over the nest's
/// loops, says which instances of the block run the init.
InitNest makeInitNest(const Edit& edit, const BlockNest& nest, const Expr& when, std::string_view loopSuffix);

/// The block without its init. It now reads what it writes, so those regions come first among its reads.
Block withoutInit(Block block);

}  // namespace tirc
