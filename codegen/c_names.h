#pragma once

#include <string_view>

namespace tirc {

/// Whether C or C++ could not declare a parameter or function of this name beside <stdint.h>.
bool isReservedInC(std::string_view identifier);
/// Whether a function of this name would replace one that generated code, or every program, relies on.
bool isLibrarySymbol(std::string_view identifier);

}  // namespace tirc
