#pragma once

// What the schedule and the compiler did to a kernel, and how fast the result is.

#include <string>
#include <vector>

#include "tirc/compiler/assembly.h"
#include "tirc/compiler/explain/roofline.h"
#include "tirc/compiler/lower/lower.h"
#include "tirc/compiler/pipeline.h"

namespace tirc {

struct StepChange {
  std::string step;
  /// Empty for a step that only looks something up.
  std::string diff;
};

/// The order in memory of a window on two axes of a buffer, after a change of layout.
struct LayoutPicture {
  std::string buffer;
  std::string map;
  std::string rowAxis;
  std::string columnAxis;
  int rows = 1;
  int columns = 1;
  /// The window's cells, numbered by rows, from the lowest new address to the highest.
  std::vector<int> order;
};

struct ScratchUse {
  std::string buffer;
  std::string place;
  int64_t bytes = 0;
  /// The first level of the memory hierarchy that can hold it.
  std::string fitsIn;
};

struct Explanation {
  std::string title;
  std::string target;
  Machine machine;
  std::vector<StepChange> steps;
  /// The auto-scheduler's.
  std::vector<std::string> reasons;
  std::vector<LoopRemark> loops;
  std::vector<ScratchUse> scratch;
  std::vector<InnerLoop> innerLoops;
  std::vector<LayoutPicture> layouts;
  Roofline roofline;
  std::string scheduled;
  std::vector<std::string> notes;
};

/// Schedules, compiles and times the selected function. Sizes that `scalars` leaves out get small values.
Explanation explain(const Source& source, ProgramOptions options, const Scalars& scalars = {});

/// "1.5 MiB"
std::string bytesText(int64_t bytes);
/// "runs in vectors of 8", or why it does not.
std::string verdictOn(const LoopRemark& loop);

std::string summaryText(const Explanation& explanation);
/// One page with no scripts, which loads nothing.
std::string reportPage(const Explanation& explanation);

}  // namespace tirc
