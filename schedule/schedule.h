#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tirc/schedule/edit.h"
#include "tirc/schedule/step.h"

namespace tirc {

/// Functions, and the trace of the steps that have been applied to them. A copy is an independent fork that
/// shares all nodes, and the handles made before the copy work in both.
///
///   Schedule schedule(function);
///   std::vector<LoopRef> loops = schedule.run(GetLoops{.block = "C"});
///   std::vector<LoopRef> tiles = schedule.run(Split{.loop = loops[0], .factors = {kInferred, 16}});
class Schedule {
 public:
  explicit Schedule(Function function, std::vector<TensorIntrinsic> intrinsics = {});
  explicit Schedule(std::vector<Function> functions, std::vector<TensorIntrinsic> intrinsics = {});

  /// Applies and records a primitive, or throws an Error and changes nothing. A block may be given by name,
  /// and a handle may be made from the id of any loop or block: the trace gets the queries that find it.
  template <class P>
  ResultOf<P> run(P primitive) {
    using Result = ResultOf<P>;
    std::vector<Output> outputs = runStep(std::make_unique<StepOf<P>>(std::move(primitive)));
    if constexpr (kReturns<Result> == Returns::One) {
      return std::get<Result>(outputs.front());
    } else if constexpr (kReturns<Result> == Returns::List) {
      Result results;
      for (const Output& output : outputs) results.push_back(std::get<typename Result::value_type>(output));
      return results;
    }
  }
  std::vector<Output> runStep(std::unique_ptr<Step> step);

  /// Runs steps on the function that is being worked on, and takes them all back if `steps` throws or returns
  /// false. Unlike a fork, it copies neither the trace nor the other functions.
  bool attempt(Callback<bool()> steps) { return attemptOn(workingFunction(), steps); }

  /// Chooses the function in which block names are looked up. At first it is the only one, or `main`.
  void workOn(std::string_view functionName);
  /// Restarts the choices of the sampling steps that are given no decision.
  void seed(uint64_t value) { random_ = value; }

  /// The function that is being worked on.
  const Function& function() const;
  const Function& functionOf(const BlockRef& block) const;
  const std::vector<Function>& functions() const { return functions_; }
  const Trace& trace() const { return trace_; }
  /// The changes to the layouts of a function's parameters, in order.
  const std::vector<ParameterLayout>& parameterLayouts() const;
  const std::vector<ParameterLayout>& parameterLayouts(size_t function) const { return layouts_[function]; }

  /// The statement that a handle stands for now. The reference lasts until the next step.
  const For& get(const LoopRef& loop) const;
  const Block& get(const BlockRef& block) const;
  /// The buffer that `buffer` denotes among those of `block`.
  Buffer get(const BlockRef& block, BufferRef buffer) const;

 private:
  class Resolver;

  /// A trace variable: what a step returned, and the function that it belongs to.
  struct Variable {
    Output value;
    size_t function = 0;
  };

  size_t functionNamed(std::string_view name) const;
  size_t workingFunction() const;
  size_t functionHolding(NodeId id, int variable) const;
  bool attemptOn(size_t function, Callback<bool()> steps);

  std::vector<Output> applyAndRecord(std::unique_ptr<Step> step, size_t function);

  std::vector<Function> functions_;
  std::vector<std::vector<ParameterLayout>> layouts_;
  std::shared_ptr<const std::vector<TensorIntrinsic>> intrinsics_;
  std::optional<size_t> working_;
  /// Whether it was given a lone function, which a trace then calls `main`.
  bool standsAlone_ = false;
  std::vector<Variable> variables_;
  Trace trace_;
  uint64_t random_ = 0;
  Rehearsal rehearsal_;
};

}  // namespace tirc
