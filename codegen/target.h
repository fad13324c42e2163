#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/machine.h"

namespace tirc {

class Backend;

/// A processor to generate code for.
struct Target {
  /// As the user wrote it.
  std::string name;
  const Backend* backend = nullptr;
  /// LLVM's names. `features` holds every feature that is on, implied ones included, in order.
  std::string triple;
  std::string cpu;
  std::vector<std::string> features;
  Machine machine;
  /// The threads that a parallel loop asks for; 0 leaves that to OpenMP and `OMP_NUM_THREADS`.
  int fixedThreads = 0;

  /// Takes `host`, or an LLVM CPU name such as `x86-64-v3`.
  static Target parse(std::string_view name);

  /// Plans for, and runs on, this many threads. 0 changes nothing.
  Target withThreads(int count) const;
  bool has(std::string_view feature) const;
  /// Whether its code runs under an emulator, where packets are counted and time means nothing.
  bool isEmulated() const;
  /// Why this machine cannot run the target's code; empty if it can.
  std::string whyNotRunnable() const;
};

/// Every name that `Target::parse` takes.
std::vector<std::string> targetNames();

}  // namespace tirc
