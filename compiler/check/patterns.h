#pragma once

#include <string>
#include <string_view>

#include "tirc/ir/diagnostic.h"

namespace tirc {

/// Matches `text` against the FileCheck patterns with this prefix in `patterns`, and throws an Error that
/// shows the first to fail. `name` says what the text is.
void matchPatterns(const Source& patterns, std::string_view prefix, const std::string& text,
                   const std::string& name);

}  // namespace tirc
