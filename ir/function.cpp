#include "tirc/ir/function.h"

#include <algorithm>

#include "tirc/ir/traverse.h"

namespace tirc {

std::vector<Var> symbolicSizes(const Function& function) {
  std::vector<Var> sizes;
  auto addVariables = [&](const Expr& expr) {
    if (!expr || expr.constant()) return;
    for (const Var& var : variablesOf(expr)) {
      bool isParameter = std::any_of(function.params.begin(), function.params.end(),
                                     [&](const Param& param) { return param.var == var; });
      if (!isParameter && std::count(sizes.begin(), sizes.end(), var) == 0) sizes.push_back(var);
    }
  };
  for (const Param& param : function.params) {
    if (!param.buffer) continue;
    for (const Expr& extent : param.buffer->shape) addVariables(extent);
    for (const Expr& stride : param.buffer->strides) addVariables(stride);
    addVariables(param.buffer->elemOffset);
  }
  return sizes;
}

std::optional<size_t> parameterIndex(const Function& function, const Buffer& buffer) {
  for (size_t index = 0; index < function.params.size(); ++index) {
    if (function.params[index].buffer == buffer) return index;
  }
  return std::nullopt;
}

}  // namespace tirc
