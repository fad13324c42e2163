#pragma once

#include <string>

#include "tirc/ir/function.h"

namespace tirc {

struct Module;

/// For messages: variables and buffers appear under their own names, and integer constants bare.
std::string toText(const Expr& expr);
/// "a, b, c"
std::string toText(const std::vector<Expr>& exprs);
std::string toText(const Stmt& stmt);

/// TVMScript that parses again to the same function, and that the dialect's TVM release reads.
std::string printFunction(const Function& function, Dialect dialect = {});
/// The module's functions and intrinsics in its dialect, then its `scheduleText`.
std::string printModule(const Module& module);

/// An expression as TVMScript, with typed constants and with variables under their own names.
std::string printExpr(const Expr& expr, Dialect dialect = {});
/// Python's `repr` of a float.
std::string floatText(double value);
/// A Python string literal, in double quotes.
std::string quoted(std::string_view text);

}  // namespace tirc
