#pragma once

#include <string>

#include "tirc/ir/function.h"

namespace tirc {

/// For messages: variables and buffers appear under their own names, and integer constants bare.
std::string toText(const Expr& expr);
/// "a, b, c"
std::string toText(const std::vector<Expr>& exprs);
std::string toText(const Stmt& stmt);

/// TVMScript that parses again to the same function, and that the dialect's TVM release reads.
std::string printFunction(const Function& function, Dialect dialect = {});

}  // namespace tirc
