// Python functions as index maps.

#include <algorithm>

#include "tirc/ir/text/library.h"
#include "tirc/ir/text/scope.h"

namespace tirc::python {
namespace {

const Closure* closureOf(const Value& function) {
  const auto* map = function.object<IndexMapObject>();
  return (map ? map->function : function).object<Closure>();
}

/// Parameters with a default, as in `lambda i, n=n:`, capture values and are no indices.
bool isIndexParameter(const Node* parameter) { return parameter->integer == 0 && !parameter->children[1]; }

std::vector<Var> indexVariables(const Closure& closure, const std::vector<DType>& types, bool isOpen) {
  std::span<const Node* const> parameters = closure.parameters();
  size_t named = std::ranges::count_if(parameters, isIndexParameter);
  if (isOpen ? named > types.size() : named != types.size()) {
    throw error("bad-argument", "the function takes {} indices, but there are {}", named, types.size())
        .at({closure.source, closure.function.span});
  }
  auto rest = std::ranges::find(parameters, 1, &Node::integer);
  size_t before = std::count_if(parameters.begin(), rest, isIndexParameter);
  size_t spread = types.size() - named;
  std::vector<Var> variables;
  for (size_t index = 0; index < before + spread; ++index) {
    variables.emplace_back(index < before ? std::string(parameters[index]->text)
                                          : fmt::format("{}_{}", (*rest)->text, index - before),
                           types[index]);
  }
  for (const Node* parameter : std::span(rest, parameters.end())) {
    if (isIndexParameter(parameter))
      variables.emplace_back(std::string(parameter->text), types[variables.size()]);
  }
  return variables;
}

}  // namespace

IndexMapObject::IndexMapObject(const Call& call) {
  auto given =
      call.bind("IndexMap.from_func", {"mapping_function", "ndim", "inverse_index_map", "index_dtype"}, 1);
  auto functionAt = [&](size_t slot) {
    const Value& value = given[slot]->value;
    if (!isFunction(value)) throw expected("a function", value);
    return value.object<IndexMapObject>() ? value.object<IndexMapObject>()->function : value;
  };
  function = functionAt(0);
  if (given[2] && !given[2]->value.isNone()) inverse = functionAt(2);
}

bool isFunction(const Value& value) { return closureOf(value); }

std::optional<size_t> parameterCount(const Value& function) {
  const Closure* closure = closureOf(function);
  auto takesRest = [](const Node* parameter) { return parameter->integer == 1 && !parameter->text.empty(); };
  if (!closure || std::ranges::any_of(closure->parameters(), takesRest)) return std::nullopt;
  return std::ranges::count_if(closure->parameters(), isIndexParameter);
}

IndexMap Evaluator::toIndexMap(const Value& function, const std::vector<DType>& types) {
  const Closure* closure = closureOf(function);
  if (!closure) throw expected("a function of the indices", function);
  IndexMap map{.inputs = indexVariables(*closure, types, !parameterCount(function))};

  // The indices after `*rest` can be passed only by name.
  std::span<const Node* const> parameters = closure->parameters();
  size_t trailing =
      std::count_if(std::ranges::find(parameters, 1, &Node::integer), parameters.end(), isIndexParameter);
  Call call{*this, {}, {closure->source, closure->function.span}};
  for (const Var& input : map.inputs) {
    bool isNamed = call.arguments.size() + trailing >= map.inputs.size();
    call.arguments.push_back({isNamed ? input.name() : "", {Expr(input)}, {}});
  }
  Value result = closure->call(call);

  for (const Value& output : result.sequence() ? itemsOf(result) : std::vector{result}) {
    if (output.isSymbol("T.IndexMap.AXIS_SEPARATOR")) {
      map.separators.push_back(static_cast<int>(map.outputs.size()));
    } else {
      map.outputs.push_back(output.toExpr());
    }
  }
  if (const auto* object = function.object<IndexMapObject>(); object && !object->inverse.isNone()) {
    map.inverse =
        std::make_shared<IndexMap>(toIndexMap(object->inverse, std::vector(map.outputs.size(), kInt32)));
  }
  return map;
}

}  // namespace tirc::python
