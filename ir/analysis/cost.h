#pragma once

#include "tirc/ir/expr.h"

namespace tirc {

/// About how many vector instructions a call takes, its operands aside.
double instructionsFor(const Expr& call);

}  // namespace tirc
