#pragma once

// The memory that one iteration of a loop brings in. These are estimates, good only for hints: an index is
// sampled at the ends of each loop, and a symbolic size at a typical value.

#include <optional>
#include <vector>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/ir/arith/facts.h"

namespace tirc::lower {

/// Evaluates integers with the function's sizes at a typical value and the other variables at 0.
class Sampler {
 public:
  explicit Sampler(const Function& function);

  std::optional<int64_t> at(const Expr& expr, const Var& var = {}, int64_t value = 0) const;
  /// At least 1.
  int64_t tripsOf(const For& loop) const;
  const std::vector<Var>& sizes() const { return sizes_; }

 private:
  std::vector<Var> sizes_;
  Witness typical_;
};

/// Runs of adjacent elements, repeated along some strides.
struct Footprint {
  struct Rows {
    Expr stride;
    int64_t count;
    bool isRolled;
  };

  Buffer buffer;
  /// The first element, in terms of the loop and those around it.
  Expr start;
  int64_t run = 1;
  /// Innermost first.
  std::vector<Rows> rows;
  /// The elements from one iteration's start to the next one's.
  int64_t step = 0;
  /// The longest step that a rolled loop inside takes along a run.
  int64_t innerStep = 0;
  /// Whether a rolled loop inside goes over the same elements again.
  bool isSweptAgain = false;
  bool hasSymbolicSize = false;

  int64_t elements() const;
  int64_t bytes() const { return elements() * buffer->type.bytes(); }
  /// The distance from `start` of the element that is `position` along the runs, laid end to end.
  Expr offsetOf(const Expr& position) const;
};

/// What a flat access touches in an iteration of the last of `outer`, less what earlier iterations of those
/// loops have touched. `inner` are the loops between it and the access. Nothing if the access is irregular.
std::optional<Footprint> footprintOf(const Element& access, const std::vector<For>& outer,
                                     const std::vector<For>& inner, const Sampler& sampler,
                                     int64_t lineBytes);

}  // namespace tirc::lower
