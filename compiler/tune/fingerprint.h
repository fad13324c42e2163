#pragma once

#include <string>

#include "tirc/ir/function.h"

namespace tirc {

/// A digest of what a function computes and of all that a trace may refer to. The names of the function, its
/// variables and its buffers do not count, nor do annotations and the dialect; the names of blocks do.
std::string fingerprint(const Function& function);

}  // namespace tirc
