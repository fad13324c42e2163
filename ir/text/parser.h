#pragma once

#include <string>

#include "tirc/ir/function.h"

namespace tirc {

/// Reads and verifies text that holds exactly one function.
Function parseFunction(std::string text, std::string path = "<text>");

}  // namespace tirc
