#include "tirc/compiler/run/arguments.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <array>

#include "tirc/compiler/parameters.h"
#include "tirc/ir/arith/interval.h"
#include "tirc/ir/interpreter/interpreter.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

bool fits(int64_t value, DType type) {
  return wrapToType(value, type) == value && (value >= 0 || type.isSigned());
}

Number parseScalar(const std::string& name, llvm::StringRef text, DType type) {
  Number number;
  if (type.isFloat()) {
    double real = 0;
    if (!text.getAsDouble(real)) return {.real = roundToType(real, type)};
  } else if (type.isBool() && (text.equals_insensitive("true") || text.equals_insensitive("false"))) {
    return {text.equals_insensitive("true")};
  } else if (uint64_t bits = 0; type == kUInt64 && !text.getAsInteger(10, bits)) {
    return {static_cast<int64_t>(bits)};
  } else if (!text.getAsInteger(10, number.integer) && fits(number.integer, type)) {
    return number;
  }
  throw error("bad-argument", "`{}` has type {}, which cannot hold `{}`", name, type.name(), text.str());
}

std::vector<Var> unknownsOf(const Expr& expr, const SizeValues& values) {
  std::vector<Var> unknowns = variablesOf(expr);
  std::erase_if(unknowns, [&](const Var& var) { return values.contains(var); });
  return unknowns;
}

Error missingValue(const std::string& name) {
  return error("missing-argument", "nothing gives `{}` its value", name)
      .help(fmt::format("pass `--arg {}=VALUE`", name));
}

}  // namespace

std::optional<int64_t> evaluateSize(const Expr& expr, const SizeValues& values) {
  if (expr.constant()) return expr.constant();
  if (expr.kind() == ExprKind::Var && values.contains(Var::from(expr))) return values.at(Var::from(expr));
  if (readsMemory(expr) || !unknownsOf(expr, values).empty()) return std::nullopt;
  const std::vector<Var> variables = variablesOf(expr);
  std::vector<int64_t> numbers;
  for (const Var& var : variables) numbers.push_back(values.at(var));
  return Formula(variables, {expr}).evaluate(numbers)[0].integer;
}

std::vector<int64_t> evaluateShape(const std::vector<Expr>& shape, const SizeValues& values) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    for (const Var& unknown : unknownsOf(extent, values)) throw missingValue(unknown.name());
    extents.push_back(evaluateSize(extent, values).value_or(-1));
    if (extents.back() < 0)
      throw error("bad-argument", "these arguments make the size `{}` negative", toText(extent));
  }
  return extents;
}

SizeValues sizeValuesOf(const Function& function, const Arguments& arguments) {
  SizeValues values;
  for (const auto& [size, value] : llvm::zip_equal(symbolicSizes(function), arguments.sizes))
    values[size] = value;
  for (const auto& [param, value] : llvm::zip_equal(function.params, arguments.values)) {
    if (!param.buffer && param.var.type().isInteger()) values[param.var] = value.get(0).integer;
  }
  return values;
}

ArgumentBinder::ArgumentBinder(Function function)
    : function_(std::move(function)),
      sizes_(symbolicSizes(function_)),
      values_(function_.params.size()),
      origins_(function_.params.size()) {}

std::vector<std::string> ArgumentBinder::scalarNames() const {
  std::vector<std::string> names;
  for (const Param& param : function_.params) {
    if (!param.buffer) names.push_back(param.name());
  }
  for (const Var& size : sizes_) names.push_back(size.name());
  return names;
}

void ArgumentBinder::setScalar(size_t parameter, const Array& value) {
  values_[parameter] = value;
  if (value.type.isInteger()) known_[function_.params[parameter].var] = value.get(0).integer;
}

void ArgumentBinder::setScalars(const Scalars& scalars) {
  for (const auto& [name, text] : scalars) {
    bool isFound = false;
    for (const Var& size : sizes_) {
      if (size.name() != name) continue;
      known_[size] = parseScalar(name, text, size.type()).integer;
      if (known_[size] < 0) throw error("bad-argument", "the size `{}` cannot be negative", name);
      isFound = true;
    }
    for (size_t i = 0; i < function_.params.size() && !isFound; ++i) {
      const Param& param = function_.params[i];
      isFound = !param.buffer && (param.name() == name || std::to_string(i) == name);
      if (isFound)
        setScalar(i, Array::scalar(param.var.type(), parseScalar(name, text, param.var.type().element())));
    }
    if (isFound) continue;
    const std::vector<std::string> names = scalarNames();
    throw error("unknown-parameter", "`{}` has no symbolic size or scalar parameter `{}`", function_.name,
                name)
        .note(names.empty() ? "it has none at all" : fmt::format("it has: {}", fmt::join(names, ", ")))
        .help(names.empty() ? "`-D NAME=VALUE` overrides a constant at the top of the file"
                            : suggestName(name, names));
  }
}

void ArgumentBinder::setSizes(const SizeValues& values) {
  for (const Var& size : sizes_) {
    if (values.contains(size)) known_[size] = values.at(size);
  }
}

void ArgumentBinder::setArray(size_t parameter, const Array& array, const std::string& origin) {
  const Param& param = function_.params[parameter];
  const DType type = param.buffer ? param.buffer->type : param.var.type();
  const std::vector<Expr> shape = param.buffer ? param.buffer->shape : std::vector<Expr>{};
  origins_[parameter] = origin.empty() ? "the array" : origin;
  if (isSet(parameter)) throw error("bad-argument", "`{}` is given twice", param.name());
  if (array.type != type || array.shape.size() != shape.size()) {
    throw error("bad-argument", "`{}` has dtype {} and shape ({}), but {} has dtype {} and shape {}",
                param.name(), type.name(), toText(shape), origins_[parameter], array.type.name(),
                shapeText(array.shape))
        .at(function_.locate(param.buffer ? param.buffer->span : function_.span));
  }
  values_[parameter] = array;
  if (!param.buffer) setScalar(parameter, array);
}

/// Gives the one unknown of `expr` the value at which it equals `value`, if exactly one value does.
bool ArgumentBinder::solve(const Expr& expr, int64_t value) {
  const std::vector<Var> unknowns = unknownsOf(expr, known_);
  if (unknowns.size() != 1) return false;
  const Var& size = unknowns[0];
  if (expr.same(size) && !fits(value, size.type()))
    throw error("bad-argument", "`{}` has type {}, which cannot hold `{}`", size.name(), size.type().name(),
                value);
  const auto at = [&](int64_t guess) {
    known_[size] = guess;
    return evaluateSize(expr, known_).value_or(-1);
  };
  // Sizes grow with their variables, so doubling and then halving finds the least guess that is large enough.
  const int64_t limit = Interval::of(size.type()).high / 2;
  int64_t high = 1;
  while (high <= limit && at(high) < value) high *= 2;
  int64_t low = expr.same(size) ? value : 0;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (at(middle) < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const bool isAmbiguous = at(low + 1) == value && at(low) == value;
  known_[size] = low;
  if (isAmbiguous) known_.erase(size);
  return !isAmbiguous;
}

void ArgumentBinder::inferSizes() {
  std::vector<std::pair<Expr, int64_t>> equations;
  for (const auto& [param, array] : llvm::zip_equal(function_.params, values_)) {
    for (size_t axis = 0; param.buffer && array && axis < array.shape.size(); ++axis) {
      equations.emplace_back(param.buffer->shape[axis], array.shape[axis]);
    }
  }
  for (const auto& [extent, value] : equations) {
    if (extent.kind() == ExprKind::Var) solve(extent, value);
  }
  while (
      llvm::any_of(equations, [&](const auto& equation) { return solve(equation.first, equation.second); })) {
  }
  for (size_t i = 0; i < values_.size(); ++i) {
    const Var& var = function_.params[i].var;
    if (!values_[i] && known_.contains(var)) values_[i] = Array::scalar(var.type(), {known_.at(var)});
  }
}

Scalars ArgumentBinder::chooseMissingScalars() {
  // Primes that no tile divides, and that differ so that two sizes cannot be confused.
  constexpr std::array kSizes{37, 29, 19, 13, 11, 7, 5, 3};
  inferSizes();
  Scalars chosen;
  const auto choose = [&](const Var& var) {
    const DType type = var.type();
    const bool isSize = type.isInteger();
    chosen.emplace_back(var.name(), isSize           ? std::to_string(kSizes[chosen.size() % kSizes.size()])
                                    : type.isFloat() ? "0.75"
                                                     : "1");
    setScalars({chosen.back()});
  };
  for (const Param& param : function_.params) {
    for (size_t axis = 0; param.buffer && axis < param.buffer.rank(); ++axis) {
      for (const Var& size : unknownsOf(param.buffer->shape[axis], known_)) choose(size);
    }
  }
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!function_.params[i].buffer && !values_[i]) choose(function_.params[i].var);
  }
  return chosen;
}

/// The shape, strides and offset that a buffer parameter declares. A free stride or offset takes the value
/// that the caller's array has, or else the least.
Array ArgumentBinder::formOf(size_t parameter) {
  const Buffer& buffer = function_.params[parameter].buffer;
  const Array& given = values_[parameter];
  Array form = Array::borrow(buffer->type, evaluateShape(buffer->shape, known_), nullptr);
  int64_t least = 1;
  for (size_t axis = buffer->strides.size(); axis-- > 0;) {
    solve(buffer->strides[axis], given && !given.isDense() ? given.strides[axis] : least);
    form.strides[axis] = evaluateShape({buffer->strides[axis]}, known_)[0];
    least = std::max(least, form.strides[axis] * form.shape[axis]);
  }
  if (buffer->elemOffset) {
    solve(buffer->elemOffset, given.offset);
    form.offset = evaluateShape({buffer->elemOffset}, known_)[0];
  }
  return form;
}

Array ArgumentBinder::checkedForm(size_t parameter) {
  const Buffer& buffer = function_.params[parameter].buffer;
  const Array& given = values_[parameter];
  Array form = formOf(parameter);
  if (given && given.shape != form.shape) {
    const bool isSymbolic =
        llvm::any_of(buffer->shape, [](const Expr& extent) { return !extent.constant(); });
    throw error("bad-argument", "`{}` has shape {}, but {} has shape {}", buffer->name, shapeText(form.shape),
                origins_[parameter], shapeText(given.shape))
        .at(function_.locate(buffer->span),
            isSymbolic
                ? fmt::format("declared as ({}); the other arguments decide the rest", toText(buffer->shape))
                : "");
  }
  return form;
}

Arguments ArgumentBinder::bind() {
  const std::vector<ParameterUse> uses = parameterUses(function_);
  for (size_t i = 0; i < values_.size(); ++i) {
    const Buffer& buffer = function_.params[i].buffer;
    if (!buffer || values_[i] || !uses[i].isRead || uses[i].isWritten) continue;
    throw error("missing-argument", "the input `{}` is missing", buffer->name)
        .at(function_.locate(buffer->span))
        .help(fmt::format("pass `--in {}=FILE.npy`", buffer->name));
  }
  return bindBlank();
}

Arguments ArgumentBinder::bindBlank() {
  Arguments arguments = forms();
  for (const auto& [param, given, array] : llvm::zip_equal(function_.params, values_, arguments.values)) {
    if (!param.buffer) continue;
    const bool conforms = given && given.strides == array.strides && given.offset == array.offset;
    array = conforms ? given : array.blank();
    if (given && !conforms) array.copyFrom(given);
  }
  return arguments;
}

Arguments ArgumentBinder::forms() {
  inferSizes();
  Arguments arguments;
  for (size_t i = 0; i < values_.size(); ++i) {
    const Param& param = function_.params[i];
    if (!param.buffer && !values_[i]) throw missingValue(param.name());
    arguments.values.push_back(param.buffer ? checkedForm(i) : values_[i]);
  }
  arguments.sizes = evaluateShape({sizes_.begin(), sizes_.end()}, known_);
  return arguments;
}

}  // namespace tirc
