#pragma once

#include <string>
#include <string_view>

namespace tirc {

/// Any bytes as text for an element or a quoted attribute of XML or HTML. What XML cannot hold becomes
/// U+FFFD.
std::string escapeMarkup(std::string_view text);

}  // namespace tirc
