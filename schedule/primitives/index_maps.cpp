#include "tirc/schedule/primitives/index_maps.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc {

void requireMapInputs(const IndexMap& map, size_t count, std::string_view what) {
  if (map.inputs.size() == count) return;
  throw error("index-map-rank", "the map takes {} {}, but must take {}: one for each {}", map.inputs.size(),
              map.inputs.size() == 1 ? "index" : "indices", count, what);
}

IndexMap retyped(const IndexMap& map, DType type) {
  IndexMap result{.separators = map.separators};
  for (const Var& input : map.inputs) result.inputs.emplace_back(input.name(), type);
  auto convert = [&](const auto& self, const Expr& expr) -> Expr {
    for (const auto& [input, replacement] : llvm::zip_equal(map.inputs, result.inputs)) {
      if (expr.same(input)) return replacement;
    }
    bool isIndex = expr.type() == kInt32 || expr.type() == kInt64;
    if (expr.operands().empty()) return isIndex ? cast(type, expr) : expr;
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(self(self, operand));
    return isIndex && expr.op() == Op::Cast ? cast(type, operands[0]) : refold(expr, std::move(operands));
  };
  for (const Expr& output : map.outputs) {
    if (!output.type().isInteger() || output.type().isVector() || readsMemory(output)) {
      throw error("index-map-result", "the map's result `{}` is not an integer function of its indices",
                  toText(output));
    }
    result.outputs.push_back(cast(type, convert(convert, output)));
  }
  return result;
}

std::vector<Expr> shapeOfImage(const Facts& facts, const Mapping& mapping) {
  std::vector<Expr> shape;
  for (const Expr& result : mapping.results) {
    Domain digits = mapping.domain;
    std::vector<Var> inputs = variablesOf(mapping.domain);
    auto freeDigits = [&](const auto& self, const Expr& expr) -> Expr {
      if (expr.op() != Op::FloorMod || !usesAny(expr[0], inputs) || usesAny(expr[1], inputs) ||
          !facts.prove(gt(expr[1], 0))) {
        return mapOperands(expr, [&](const Expr& operand) { return self(self, operand); });
      }
      digits.push_back({Var("digit", expr.type()), rangeOf(expr[1])});
      return digits.back().var;
    };
    Expr loosened = freeDigits(freeDigits, result);
    Expr high = relax(facts, loosened, digits).high;
    if (!high)
      throw error("index-map-result", "no upper bound is known for the map's result `{}`", toText(result));
    if (Answer answer = within(facts, mapping.domain).prove(ge(result, 0)); !answer) {
      throw error("index-map-result", "the map's result `{}` {} negative{}", toText(result),
                  answer.refuted() ? "is" : "may be",
                  answer.refuted() ? " at " + answer.witness.describe(inputs) : "")
          .help("add a constant, so that the new index starts at 0");
    }
    shape.push_back(cast(result.type(), facts.simplify(high + 1)));
  }
  return shape;
}

}  // namespace tirc
