#pragma once

// Equality of structure up to the renaming of variables and buffers.

#include <string>

#include "tirc/ir/function.h"

namespace tirc {

/// Describes the first place where the two differ; empty if there is none. The names of functions, variables
/// and buffers do not count, nor do spans and ids; the names of blocks do.
std::string firstDifference(const Function& a, const Function& b);
/// Variables and buffers that the statements do not declare must be the same ones.
std::string firstDifference(const Stmt& a, const Stmt& b);

inline bool structurallyEqual(const Function& a, const Function& b) { return firstDifference(a, b).empty(); }
inline bool structurallyEqual(const Stmt& a, const Stmt& b) { return firstDifference(a, b).empty(); }

}  // namespace tirc
