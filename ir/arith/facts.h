#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tirc/ir/arith/interval.h"
#include "tirc/ir/function.h"

namespace tirc {

enum class Verdict : uint8_t { Proved, Refuted, Unknown };

/// Values of variables that refute a claim.
struct Witness {
  std::vector<std::pair<Var, int64_t>> values;

  /// The value of an expression here. Variables that did not matter count as 0.
  std::optional<int64_t> evaluate(const Expr& expr) const;
  /// "i = 0, j = 3" for those of `vars` that have a value.
  std::string describe(const std::vector<Var>& vars) const;
};

/// The answer to a question about integers. It is true only when the claim is proved.
struct Answer {
  Verdict verdict = Verdict::Unknown;
  Witness witness;

  explicit operator bool() const { return verdict == Verdict::Proved; }
  bool refuted() const { return verdict == Verdict::Refuted; }
};

/// What is known at a point of a program: the ranges of variables, and conditions that hold. It is a small
/// immutable value, so a traversal passes `facts.with(...)` downward.
class Facts {
 public:
  Facts() = default;
  /// Knows that the function's symbolic sizes are not negative.
  explicit Facts(const Function& function);

  [[nodiscard]] Facts with(const Var& var, const Range& range) const;
  [[nodiscard]] Facts with(const For& loop) const { return with(loop.var, loop.range()); }
  /// Knows `var` by the bounds and congruence of `value`, and as equal to it in proofs. It is not
  /// substituted.
  [[nodiscard]] Facts withValue(const Var& var, const Expr& value) const;
  /// Null is true. Parts that read memory are ignored, since memory may change.
  [[nodiscard]] Facts assuming(const Expr& condition) const;

  /// An equal expression of any type, with its index arithmetic in normal form and the conditions that
  /// intervals decide folded away. Fast, and it keeps wrapping and float behaviour.
  Expr simplify(const Expr& expr) const;
  std::vector<Expr> simplify(const std::vector<Expr>& exprs) const;
  /// Constant bounds of an integer expression, over all lanes if it is a vector.
  Interval bounds(const Expr& expr) const;
  Congruence congruence(const Expr& expr) const;

  /// Whether `claim` holds for all values that the facts allow. It tries `simplify`, then an exact integer
  /// solver under a budget, which takes some tens of microseconds.
  Answer prove(const Expr& claim) const;
  bool provesEqual(const Expr& a, const Expr& b) const;

  struct Entry;
  const Entry* newest() const { return newest_.get(); }

 private:
  std::shared_ptr<const Entry> newest_;
};

}  // namespace tirc
