#pragma once

// A primitive with its type erased, so that traces, scripts and bindings can handle any of them.

#include <memory>
#include <type_traits>
#include <vector>

#include "tirc/ir/traverse.h"
#include "tirc/schedule/primitive.h"

namespace tirc {

/// One thing that a step returns.
using Output = std::variant<BlockRef, LoopRef, IntArg>;

/// Whether a step returns nothing, one value, or a list (which may hold one value).
enum class Returns : uint8_t { Nothing, One, List };

class Step {
 public:
  virtual ~Step() = default;

  virtual const PrimitiveInfo& info() const = 0;
  virtual Returns returns() const = 0;
  /// The arguments in the order of the Python signature. They point into this step.
  virtual std::vector<Field> fields() = 0;
  virtual std::vector<Output> apply(Edit& edit) = 0;
};

/// What `Schedule::run` returns for the primitive `P`.
template <class P>
using ResultOf = decltype(std::declval<P&>().apply(std::declval<Edit&>()));

template <class T>
inline constexpr Returns kReturns = Returns::One;
template <>
inline constexpr Returns kReturns<void> = Returns::Nothing;
template <class T>
inline constexpr Returns kReturns<std::vector<T>> = Returns::List;

/// The fields that `describe` shows to its visitor.
std::vector<Field> collectFields(Callback<void(FieldVisitor&)> describe);

template <class P>
class StepOf final : public Step {
 public:
  explicit StepOf(P primitive = {}) : primitive_(std::move(primitive)) {}

  const PrimitiveInfo& info() const override { return P::kInfo; }
  Returns returns() const override { return kReturns<ResultOf<P>>; }
  std::vector<Field> fields() override {
    return collectFields([this](FieldVisitor& visitor) { primitive_.describe(visitor); });
  }
  std::vector<Output> apply(Edit& edit) override {
    if constexpr (kReturns<ResultOf<P>> == Returns::Nothing) {
      primitive_.apply(edit);
      return {};
    } else if constexpr (kReturns<ResultOf<P>> == Returns::One) {
      return {primitive_.apply(edit)};
    } else {
      auto results = primitive_.apply(edit);
      return {results.begin(), results.end()};
    }
  }

 private:
  P primitive_;
};

/// A step that has run, in canonical form: every handle names a trace variable, every buffer has its side and
/// position, and every decision is made. It is never changed again.
struct Instruction {
  std::shared_ptr<Step> step;
  std::vector<Output> outputs;
  /// The position of the function that it applied to.
  size_t function = 0;
};

using Trace = std::vector<std::shared_ptr<const Instruction>>;

}  // namespace tirc
