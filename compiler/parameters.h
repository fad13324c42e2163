#pragma once

#include <string_view>
#include <vector>

#include "tirc/ir/function.h"

namespace tirc {

/// The position of the parameter with this name, or at this position from 0.
size_t findParameter(const Function& function, std::string_view nameOrPosition);

/// What a function does with a parameter, through any view of it.
struct ParameterUse {
  bool isRead = false;
  bool isWritten = false;
  /// Whether a `T.assume` states something about its elements.
  bool isAssumed = false;
  /// The extents of the dimensions whose indices depend on its values.
  std::vector<Expr> indexes;
};

/// One for each parameter.
std::vector<ParameterUse> parameterUses(const Function& function);

}  // namespace tirc
