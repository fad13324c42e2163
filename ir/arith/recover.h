#pragma once

#include "tirc/ir/arith/mapping.h"

namespace tirc {

/// `preimage`'s point without the condition that checks it.
std::vector<Expr> guessPoint(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target);

/// `preimage`'s point for the mapping's own results. Where an entry comes back as its variable, two points
/// with the same results agree in that variable.
std::vector<Expr> recoverPoint(const Facts& facts, const Mapping& mapping);

}  // namespace tirc
