#pragma once

// Index maps in the node graphs that TVM's JSON traces hold as strings.

#include <string>

#include "tirc/ir/index_map.h"
#include "tirc/ir/traverse.h"

namespace tirc {

/// Reads the graph of any release. `freeVariable` gives the value of a name that is not an input of the map,
/// or null.
IndexMap readIndexMapGraph(std::string_view text, Callback<Expr(const std::string&)> freeVariable);

/// The map must be scalar arithmetic.
std::string writeIndexMapGraph(const IndexMap& map, Dialect dialect);

}  // namespace tirc
