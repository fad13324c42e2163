#pragma once

// JSON as TVM writes it, which may also hold `\xHH` escapes, `Infinity` and `NaN`.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tirc/ir/diagnostic.h"

namespace tirc {

using Json = nlohmann::json;

/// Infinities and NaNs become the strings "Infinity", "-Infinity" and "NaN". `where` is the text's place.
Json parseJson(std::string_view text, const Location& where = {});

/// On one line, with a space after each comma and colon.
std::string jsonText(const Json& value);

/// The arrays and objects that stand directly in `within`, which must not include brackets around them.
std::vector<Span> bracketedSpans(std::string_view text, Span within);

}  // namespace tirc
