#pragma once

#include <optional>
#include <string>

#include "tirc/compiler/run/arguments.h"
#include "tirc/compiler/run/bench.h"

namespace tirc {

/// The least that a kernel must compute and move, against the most that the target can. Rates are for each
/// nanosecond where they were measured, and otherwise for each cycle or packet of the target's description.
struct Roofline {
  double operations = 0;
  double bytes = 0;
  /// Of float32 multiply-adds, or of 32-bit integer ones on a target that is emulated.
  double peakOperations = 0;
  double peakBytes = 0;
  std::string operationsUnit;
  std::string bytesUnit;
  /// Nothing if this machine cannot run the target.
  std::optional<Timing> timing;

  double intensity() const { return operations / std::max(bytes, 1.0); }
  double roof() const { return std::min(peakOperations, peakBytes * intensity()); }
  double achieved() const;
  /// A sentence on the kernel's speed.
  std::string summary() const;
};

/// Operations are counted in `original`. `executable` is null for a target that cannot run.
Roofline measureRoofline(const Function& original, const Function& scheduled, const Executable* executable,
                         const Arguments& arguments, const TargetChoice& target);

}  // namespace tirc
