#pragma once

// What the primitives that take an index map have in common.

#include <string_view>
#include <vector>

#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/index_map.h"

namespace tirc {

/// Refuses a map that does not take `count` indices, which `what` describes.
void requireMapInputs(const IndexMap& map, size_t count, std::string_view what);
/// The same map, computing in `type` throughout.
IndexMap retyped(const IndexMap& map, DType type);
/// The shape that holds the results of a map, where `x % n` claims all `n` positions however few it reaches.
/// Refuses results that are unbounded or can be negative.
std::vector<Expr> shapeOfImage(const Facts& facts, const Mapping& mapping);

}  // namespace tirc
