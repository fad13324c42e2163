#include <limits>
#include <numbers>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/text/library.h"

namespace tirc::python {
namespace {

/// Each path on the left is known by the one on its right.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"tirc.script", "tvm.script"},
    {"tirc.IndexMap", "T.IndexMap"},
    {"tirc.TensorIntrin", "T.TensorIntrin"},
    {"tvm.tir", "T"},
    {"tvm.tirx", "T"},
    {"tvm.s_tir", "T"},
    {"tvm.te", "T"},
    {"tvm.script.tir", "T"},
    {"tvm.script.tirx", "T"},
    {"tvm.script.s_tir", "T"},
    {"tvm.script.ir", "I"},
    {"tvm.script.relax", "R"},
    {"tvm.script.ir_module", "I.ir_module"},
    {"tvm.script.parser", "tvm.script"},
    {"tvm.script.ir_builder", "tvm.script"},
    {"tvm.target.Target", "T.target"},
    {"tvm.runtime.const", "T.const"},
    {"tvm.runtime.convert", "T.const"},
    {"T.function", "T"},
    {"T.schedule", "T"},
    {"T.script", "T"},
    {"T.op", "T"},
    {"T.expr", "T"},
    {"T.AXIS_SEPARATOR", "T.IndexMap.AXIS_SEPARATOR"},
    {"I.meta_var", "T.meta_var"},
    {"typing.TypeVar", "TypeVar"},
    {"functools.reduce", "reduce"},
    {"numpy.prod", "math.prod"},
    {"numpy.sqrt", "math.sqrt"},
};

constexpr std::pair<std::string_view, std::string_view> kDefaultNames[] = {
    {"T", "T"},
    {"I", "I"},
    {"R", "R"},
    {"tvm", "tvm"},
    {"tir", "T"},
    {"tirx", "T"},
    {"s_tir", "T"},
    {"te", "T"},
    {"math", "math"},
    {"np", "numpy"},
    {"IndexMap", "T.IndexMap"},
    {"AXIS_SEPARATOR", "T.IndexMap.AXIS_SEPARATOR"},
    {"TensorIntrin", "T.TensorIntrin"},
    {"TypeVar", "TypeVar"},
    {"staticmethod", "staticmethod"},
    // The first Python-form traces call these by their bare names.
    {"floordiv", "T.floordiv"},
    {"floormod", "T.floormod"},
};

constexpr std::pair<std::string_view, double> kConstants[] = {
    {"pi", std::numbers::pi},
    {"e", std::numbers::e},
    {"inf", std::numeric_limits<double>::infinity()},
    {"nan", std::numeric_limits<double>::quiet_NaN()},
};

}  // namespace

std::optional<Value> defaultMeaning(std::string_view name) {
  for (auto [known, path] : kDefaultNames) {
    if (known == name) return Value{Symbol{std::string(path)}};
  }
  if (isBuiltin(name)) return Value{Symbol{std::string(name)}};
  // The file is read as if imported, so its `if __name__ == "__main__":` does not run.
  return name == "__name__" ? std::optional(Value{std::string("tirc")}) : std::nullopt;
}

Value memberOf(const Symbol& object, std::string_view name) {
  if (object.path == "math" || object.path == "numpy") {
    for (auto [known, value] : kConstants) {
      if (known == name) return {value};
    }
  }
  Symbol member = object;
  member.path.append(object.path.empty() ? "" : ".").append(name);
  for (auto [alias, path] : kAliases) {
    if (alias == member.path) return {Symbol{std::string(path)}};
  }
  return {std::move(member)};
}

Value symbolAt(std::string_view dottedPath) {
  Value value{Symbol{}};
  for (llvm::StringRef name : llvm::split(dottedPath, '.')) {
    if (value.as<Symbol>()) value = memberOf(*value.as<Symbol>(), name);
  }
  return value;
}

}  // namespace tirc::python
