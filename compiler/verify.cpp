#include "tirc/compiler/verify.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/parameters.h"
#include "tirc/compiler/run/bench.h"
#include "tirc/compiler/run/relayout.h"
#include "tirc/compiler/run/seeded.h"
#include "tirc/ir/interpreter/tolerance.h"

namespace tirc {
namespace {

/// One change of a parameter's layout, at known sizes.
class Conversion {
 public:
  Conversion(const ParameterLayout& layout, const SizeValues& sizes)
      : layout_(layout),
        sizes_(sizes),
        oldShape_(evaluateShape(layout.oldShape, sizes)),
        newShape_(evaluateShape(layout.newShape, sizes)),
        placement_(layout.map, oldShape_, newShape_, sizes) {}

  size_t parameter() const { return layout_.parameter; }

  /// The padding holds rubbish, unless it is the caller's duty to fill it.
  Array forward(const Array& array, bool fillsPadding) const {
    Array result = Array::zeros(array.type, newShape_);
    fillSeeded(result, {});
    if (fillsPadding)
      forEachPadValue(result, [&](int64_t position, Number value) { result.set(position, value); });
    placement_.forward(array, result);
    return result;
  }

  Array backward(const Array& array, const std::string& name) const {
    const DType type = array.type.element();
    forEachPadValue(array, [&](int64_t position, Number value) {
      if (interpreter::distance(type, value, array.get(position)) == 0) return;
      throw error("wrong-value", "`{}[{}]` is padding that should hold {}, but it is {}", name,
                  fmt::join(array.indicesOf(position), ", "), toText(type, value),
                  toText(type, array.get(position)));
    });
    Array result = Array::zeros(array.type, oldShape_);
    placement_.backward(array, result);
    return result;
  }

 private:
  void forEachPadValue(const Array& array, Callback<void(int64_t, Number)> visit) const {
    if (!layout_.padValue.function) return;
    IndexMap function = *layout_.padValue.function;
    // An undefined value asks for nothing, and one that is read from memory is the kernel's own business.
    if (anyNode(function.outputs[0],
                [](const Expr& node) { return node.op() == Op::Undef || node.as<Load>() != nullptr; }))
      return;
    function.outputs = {call(Op::Cast, array.type.element(), {function.outputs[0]})};
    const std::vector<int64_t> padding = placement_.padding();
    auto next = padding.begin();
    forEachIndex(function, newShape_, sizes_, [&](int64_t element, const std::vector<Number>& value) {
      if (next == padding.end() || *next != element) return;
      ++next;
      for (int lane = 0; lane < array.type.lanes; ++lane) visit(element * array.type.lanes + lane, value[0]);
    });
  }

  const ParameterLayout& layout_;
  SizeValues sizes_;
  std::vector<int64_t> oldShape_;
  std::vector<int64_t> newShape_;
  Placement placement_;
};

class Verifier {
 public:
  Verifier(const Function& original, const Executable& candidate, const std::vector<ParameterLayout>& layouts,
           const VerifyOptions& options)
      : original_(original),
        candidate_(candidate),
        options_(options),
        binder_(original),
        uses_(parameterUses(candidate.signature())) {
    binder_.setScalars(options.scalars);
    readInputs(original, options.inputs, binder_);
    result_.chosen = binder_.chooseMissingScalars();
    const Arguments blank = binder_.bindBlank();
    sizes_ = sizeValuesOf(original, blank);
    // A signature that was printed and read again has other variables under the same names.
    for (const Var& size : symbolicSizes(candidate.signature())) {
      for (const Var& known : symbolicSizes(original)) {
        if (known.name() == size.name()) sizes_.try_emplace(size, sizes_.at(known));
      }
    }
    for (const ParameterLayout& layout : layouts) conversions_.emplace_back(layout, sizes_);
  }

  Verification run() && {
    try {
      const Comparison first = check(FloatValues::Signed);
      if (first.uninformative * kTolerableShare > first.compared) check(FloatValues::Positive);
      if (first.hasLongSums) check(FloatValues::Units);
    } catch (Error& failure) {
      for (const auto& [name, value] : result_.chosen) {
        failure.diagnostic().notes.push_back(
            fmt::format("{0} was taken as {1}; `--arg {0}=VALUE` sets it", name, value));
      }
      throw;
    }
    return std::move(result_);
  }

 private:
  static constexpr int64_t kTolerableShare = 8;
  static constexpr double kQuickRunSeconds = 0.05;

  Arguments seeded(FloatValues floats) const {
    return seededArguments(original_, binder_, {options_.seed + result_.inputSets, floats, narrowing_});
  }

  /// An index that the kernel computes from an input can leave its range although the input is within it. The
  /// interpreter finds that on a small sample, before compiled code is let loose on it.
  Arguments inputsInRange(FloatValues floats) {
    const bool gathers = llvm::any_of(uses_, [](const ParameterUse& use) { return !use.indexes.empty(); });
    for (;; narrowing_ = 2 * narrowing_ + 1) {
      Arguments inputs = seeded(floats);
      if (!gathers || narrowing_ >= 63 || staysInRange(original_, inputs, {options_.seed, options_.effort}))
        return inputs;
    }
  }

  Arguments runCandidate(const Arguments& inputs, GuardedEnd end) const {
    std::vector<Array> arrays;
    for (const Array& input : inputs.values) arrays.push_back(input.clone());
    for (const Conversion& conversion : conversions_) {
      const size_t i = conversion.parameter();
      arrays[i] = conversion.forward(arrays[i], !uses_[i].isWritten || uses_[i].isAssumed);
    }
    ArgumentBinder binder(candidate_.signature());
    binder.setSizes(sizes_);
    for (size_t i = 0; i < arrays.size(); ++i) binder.setArray(i, arrays[i]);
    Arguments results = binder.bind();
    candidate_.run(results, end);
    for (const Conversion& conversion : llvm::reverse(conversions_)) {
      const size_t i = conversion.parameter();
      results.values[i] = conversion.backward(results.values[i], original_.params[i].name());
    }
    return results;
  }

  Comparison check(FloatValues floats) {
    const Arguments inputs = inputsInRange(floats);
    const Stopwatch watch;
    const Arguments results = runCandidate(inputs, GuardedEnd::Last);
    const bool isNative = candidate_.kernel() != nullptr && candidate_.kernel()->entry() != nullptr;
    if (isNative && result_.inputSets == 0 && watch.seconds() < kQuickRunSeconds)
      runCandidate(inputs, GuardedEnd::First);
    const int64_t effort = result_.inputSets == 0 ? options_.effort : options_.effort / 2;
    const Comparison comparison =
        compareWithInterpreter(original_, inputs, results, {options_.seed + result_.inputSets, effort});
    const Comparison& best = result_.comparison;
    if (result_.inputSets++ == 0 ||
        comparison.compared - comparison.uninformative > best.compared - best.uninformative)
      result_.comparison = comparison;
    return comparison;
  }

  const Function& original_;
  const Executable& candidate_;
  const VerifyOptions& options_;
  ArgumentBinder binder_;
  std::vector<ParameterUse> uses_;
  SizeValues sizes_;
  std::vector<Conversion> conversions_;
  int narrowing_ = 0;
  Verification result_;
};

}  // namespace

std::string Verification::summary() const {
  std::string text =
      comparison.compared == comparison.outputs
          ? fmt::format("all {} output values", comparison.outputs)
          : fmt::format("a sample of {} of the {} output values", comparison.compared, comparison.outputs);
  text += " agree with the interpreter";
  if (inputSets > 1) text += fmt::format(", on {} sets of inputs", inputSets);
  for (size_t i = 0; i < chosen.size(); ++i)
    text += fmt::format(", {}{} = {}", i == 0 ? "with " : "", chosen[i].first, chosen[i].second);
  if (comparison.uninformative > 0)
    text += fmt::format(" ({} are NaN or too sensitive to rounding to tell)", comparison.uninformative);
  return text;
}

Verification verify(const Function& original, const Executable& candidate,
                    const std::vector<ParameterLayout>& layouts, const VerifyOptions& options) {
  return Verifier(original, candidate, layouts, options).run();
}

Verification verify(const Function& original, const Schedule& schedule, const TargetChoice& target,
                    const VerifyOptions& options) {
  return verify(original, Executable(schedule.function(), target), schedule.parameterLayouts(), options);
}

}  // namespace tirc
