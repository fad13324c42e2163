#pragma once

#include <string>
#include <string_view>

namespace tirc {

/// The hunks of a unified diff, without file names. Empty if the texts have the same lines.
std::string unifiedDiff(std::string_view before, std::string_view after, bool colour = false);

}  // namespace tirc
