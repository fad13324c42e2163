#pragma once

// Runs jobs in child processes, so that one that crashes or hangs takes nothing else with it.

#include <atomic>
#include <string>

#include "tirc/ir/traverse.h"

namespace tirc {

struct ChildResult {
  /// What the job returned.
  std::string answer;
  /// What it wrote to standard output and standard error.
  std::string output;
  /// How it ended if it gave no answer, such as "crashed (Segmentation fault)"; otherwise empty.
  std::string mishap;
  double seconds = 0;
};

struct ChildLimits {
  /// 0 is one for each processor.
  int parallel = 0;
  double seconds = 60;
  /// Once it is set, the jobs that are left are ended or never started, and are not reported.
  const std::atomic<bool>* interrupt = nullptr;
};

/// Calls `job` with each number below `count` in a fork of this process, and `done` here as each one ends.
/// The caller should have no other threads.
void runInChildren(size_t count, const ChildLimits& limits, Callback<std::string(size_t)> job,
                   Callback<void(size_t, const ChildResult&)> done);

}  // namespace tirc
