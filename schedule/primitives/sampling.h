#pragma once

// Steps that make a choice. One that is given no decision draws it from the schedule's seed, and one whose
// decision does not fit the program repairs it as TVM does. Either way the trace records what was used.

#include "tirc/schedule/primitive.h"

namespace tirc {

/// The ids of the two compute locations that are not loops. compute_at leaves a block where it is for the
/// first, and inlines it for the second.
inline constexpr NodeId kStayInPlace = ~NodeId{0};
inline constexpr NodeId kInlineInstead = ~NodeId{1};

struct SampleCategorical {
  static constexpr PrimitiveInfo kInfo{"SampleCategorical", "sample_categorical",
                                       "Choose one of some integers."};
  std::vector<int64_t> candidates;
  std::vector<double> probabilities;
  std::optional<int64_t> decision;

  void describe(FieldVisitor& v) {
    v.attr("candidates", &candidates, "the integers to choose from");
    v.attr("probs", &probabilities, "the weight of each");
    v.decision(&decision, "the position of the chosen one");
  }
  IntArg apply(Edit& edit);
};

struct SamplePerfectTile {
  static constexpr PrimitiveInfo kInfo{"SamplePerfectTile", "sample_perfect_tile",
                                       "Choose factors whose product is a loop's extent."};
  LoopRef loop;
  int64_t count = 0;
  int64_t maxInnermostFactor = 16;
  std::optional<std::vector<int64_t>> decision;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop to tile");
    v.attr("n", &count, "how many factors");
    v.attr("max_innermost_factor", &maxInnermostFactor, "a limit on the last factor, or -1", Field::Optional);
    v.decision(&decision, "the factors, outermost first");
  }
  std::vector<IntArg> apply(Edit& edit);
};

struct SamplePartitionedTile {
  static constexpr PrimitiveInfo kInfo{
      "SamplePartitionedTile", "sample_partitioned_tile",
      "Choose factors of a loop's extent whose inner part has a given divisor."};
  LoopRef loop;
  int64_t count = 0;
  int64_t partitionPosition = 0;
  int64_t innerPartFactor = 1;
  std::optional<std::vector<int64_t>> decision;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop to tile");
    v.attr("n", &count, "how many factors");
    v.attr("partition_pos", &partitionPosition, "the position of the first inner factor", Field::Optional);
    v.attr("innerpart_factor", &innerPartFactor, "must divide the product of the inner factors",
           Field::Optional);
    v.decision(&decision, "the factors, outermost first");
  }
  std::vector<IntArg> apply(Edit& edit);
};

struct SampleComputeLocation {
  static constexpr PrimitiveInfo kInfo{"SampleComputeLocation", "sample_compute_location",
                                       "Choose where compute_at is to put a block."};
  BlockRef block;
  std::optional<int64_t> decision;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the producer to place");
    v.decision(&decision, "-2 to inline, -1 to stay, or the depth of a loop around the first consumer");
  }
  LoopRef apply(Edit& edit);
};

struct EnterPostproc {
  static constexpr PrimitiveInfo kInfo{"EnterPostproc", "enter_postproc",
                                       "Mark where MetaSchedule's search ended; it changes nothing."};

  void describe(FieldVisitor& /*unused*/) {}
  void apply(Edit& /*unused*/) const {}
};

}  // namespace tirc
