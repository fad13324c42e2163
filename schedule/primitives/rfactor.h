#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Gives each iteration of a reduction loop a partial result of its own, and returns the block that computes
/// those. The original block then combines them.
///
///   for k_0, k_1:                          for k_0, k_1:
///     S: S[()] += A[k_0 * 8 + k_1]    =>     S_rf: S.rf[k_1] += A[k_0 * 8 + k_1]
///                                          for k_1:
///                                            S: S[()] += S.rf[k_1]
struct RFactor {
  static constexpr PrimitiveInfo kInfo{"RFactor", "rfactor",
                                       "Give each iteration of a reduction loop its own partial result."};
  LoopRef loop;
  int64_t factorAxis = 0;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the reduction loop whose iterations become independent");
    v.attr("factor_axis", &factorAxis, "where its dimension goes in the partial results; -1 is last");
  }
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
