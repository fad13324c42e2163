#include "tirc/schedule/intrinsics/refute.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <random>

#include "tirc/ir/analysis/access.h"
#include "tirc/ir/interpreter/interpreter.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

/// The most statements and elements that a trial run may take.
constexpr double kTrialBudget = 1 << 16;
/// An implementation may round differently or approximate, which is for `verify` to judge.
constexpr double kTolerance = 0.05;

Error wrongImplementation(const TensorIntrinsic& intrinsic, std::string_view reason) {
  const Function& implementation = intrinsic.implementation;
  return error("intrinsic-implementation",
               "the implementation of `{}` does not do what its description says: {}", intrinsic.name, reason)
      .at(implementation.locate(implementation.span), "the implementation")
      .at(intrinsic.description.locate(intrinsic.description.span), "the description");
}

std::string signatureOf(const Param& param) {
  if (!param.buffer) return param.var.type().name();
  std::vector<std::string> extents;
  for (const Expr& extent : param.buffer->shape) extents.push_back(extent.constant() ? toText(extent) : "n");
  return fmt::format("{}[{}]", param.buffer->type.name(), fmt::join(extents, ", "));
}

void compareParameters(const TensorIntrinsic& intrinsic) {
  const std::vector<Param>& described = intrinsic.description.params;
  const std::vector<Param>& implemented = intrinsic.implementation.params;
  if (described.size() != implemented.size()) {
    throw wrongImplementation(
        intrinsic, fmt::format("it has {} parameters, not {}", implemented.size(), described.size()));
  }
  std::vector<Buffer> outputs = bufferUses(intrinsic.description.body).writes;
  BufferUses uses = bufferUses(intrinsic.implementation.body);
  for (auto [wanted, actual] : llvm::zip(described, implemented)) {
    if (signatureOf(wanted) != signatureOf(actual)) {
      throw wrongImplementation(intrinsic, fmt::format("`{}` is {}, not {}", actual.name(),
                                                       signatureOf(actual), signatureOf(wanted)));
    }
    bool writes = llvm::is_contained(uses.writes, actual.buffer);
    if (writes && !llvm::is_contained(outputs, wanted.buffer) &&
        !llvm::is_contained(uses.aliased, actual.buffer)) {
      throw wrongImplementation(intrinsic, fmt::format("it writes the input `{}`", actual.name()));
    }
  }
}

/// Infinite where the statement's running time is not plain from its text.
double stepsOf(const Stmt& stmt) {
  double steps = stmt.as<While>() ? INFINITY : 1;
  forEachChild(stmt, [&](const Stmt& child) { steps += stepsOf(child); });
  const auto* loop = stmt.as<For>();
  if (!loop) return steps;
  return loop->extent.constant() ? steps * static_cast<double>(std::max<int64_t>(*loop->extent.constant(), 1))
                                 : INFINITY;
}

/// Small whole numbers, on which sums of products are exact in any order. Nothing if a size is symbolic.
std::optional<std::vector<Array>> trialInputs(const Function& description) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): a step's outcome must repeat.
  std::vector<Array> arrays;
  for (const Param& param : description.params) {
    if (!param.buffer) return std::nullopt;
    std::vector<int64_t> shape;
    double elements = 1;
    for (const Expr& extent : param.buffer->shape) {
      shape.push_back(extent.constant().value_or(0));
      elements *= static_cast<double>(shape.back());
    }
    if (elements < 1 || elements > kTrialBudget) return std::nullopt;
    Array array = Array::zeros(param.buffer->type, std::move(shape));
    for (int64_t position = 0; position < array.positions(); ++position) {
      auto value = static_cast<int64_t>(array.type.isBool() ? random() % 2 : 1 + random() % 4);
      array.set(position,
                array.type.isFloat() ? Number{.real = static_cast<double>(value)} : Number{.integer = value});
    }
    arrays.push_back(std::move(array));
  }
  return arrays;
}

/// The parameters after a run on copies of `inputs`; nothing if the interpreter cannot run the function.
std::optional<std::vector<Array>> trialRun(const Function& function, const std::vector<Array>& inputs) {
  if (stepsOf(function.body) > kTrialBudget) return std::nullopt;
  Arguments arguments;
  VarMap<int64_t> sizes;
  for (auto [param, input] : llvm::zip(function.params, inputs)) {
    arguments.values.push_back(input.clone());
    for (auto [stride, actual] : llvm::zip(param.buffer->strides, input.strides)) {
      if (stride.as<VarNode>()) {
        sizes[Var::from(stride)] = actual;
      } else if (!stride.is(actual)) {
        return std::nullopt;
      }
    }
    if (param.buffer->elemOffset && !param.buffer->elemOffset.as<VarNode>() &&
        !param.buffer->elemOffset.is(0))
      return std::nullopt;
  }
  for (const Var& size : symbolicSizes(function)) arguments.sizes.push_back(sizes[size]);
  try {
    interpret(function, arguments);
  } catch (const Error&) {
    return std::nullopt;
  }
  return arguments.values;
}

}  // namespace

void refuteImplementation(const TensorIntrinsic& intrinsic) {
  compareParameters(intrinsic);
  auto inputs = trialInputs(intrinsic.description);
  auto got = inputs ? trialRun(intrinsic.implementation, *inputs) : std::nullopt;
  auto wanted = got ? trialRun(intrinsic.description, *inputs) : std::nullopt;
  if (!wanted) return;
  for (auto [param, ours, theirs] : llvm::zip(intrinsic.implementation.params, *got, *wanted)) {
    DType type = ours.type.element();
    for (int64_t position = 0; position < ours.positions(); ++position) {
      Number a = ours.get(position);
      Number b = theirs.get(position);
      if (type.isFloat() ? std::abs(a.real - b.real) > kTolerance * std::max(1.0, std::abs(b.real))
                         : a.integer != b.integer) {
        throw wrongImplementation(
            intrinsic,
            fmt::format("on a trial input `{}[{}]` becomes {}, not {}", param.name(),
                        fmt::join(ours.indicesOf(position), ", "), toText(type, a), toText(type, b)));
      }
    }
  }
}

}  // namespace tirc
