#include "tirc/ir/index_map.h"

#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {

std::vector<Expr> IndexMap::apply(const std::vector<Expr>& indices) const {
  TIRC_CHECK(indices.size() == inputs.size());
  DType type = kInt32;
  for (const Expr& index : indices) type = commonType(type, index.type().element());
  // Unlike `substitute`, this lets a wider index widen the arithmetic around it.
  auto atIndices = [&](const auto& self, const Expr& expr) -> Expr {
    for (size_t position = 0; position < inputs.size(); ++position) {
      if (expr.same(inputs[position])) return indices[position];
    }
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(self(self, operand));
    return operands.empty() ? expr : refold(expr, std::move(operands));
  };
  std::vector<Expr> results;
  for (const Expr& output : outputs) {
    Expr result = atIndices(atIndices, output);
    results.push_back(result.type().isInteger() && output.type() == kInt32
                          ? cast(commonType(type, result.type()), result)
                          : result);
  }
  return results;
}

}  // namespace tirc
