#pragma once

#include "tirc/ir/function.h"

namespace tirc {

/// Throws an Error unless every variable and buffer is declared once and used in its scope, and all types,
/// ranks and lanes agree. Declared iterator kinds, domains and regions may be false.
void verifyWellFormed(const Function& function);

}  // namespace tirc
