#pragma once

// Checks files of kernels, as a project's CI does on every commit.

#include <functional>
#include <string>
#include <vector>

#include "tirc/compiler/check/case.h"
#include "tirc/compiler/run/children.h"

namespace tirc {

struct CheckResult {
  std::string path;
  /// Of the failure, or else where the case starts.
  int line = 1;
  /// The path, with the line and the target where those tell cases apart.
  std::string name;
  double seconds = 0;
  /// The diagnostic's message and its whole text; empty if the case passed.
  std::string failure;
  std::string details;
  /// What a passing case left unchecked.
  std::string note;

  bool passed() const { return failure.empty(); }
};

struct CheckOptions {
  /// Each case runs on these as well as on the targets that it names.
  std::vector<std::string> targets;
  CaseOptions cases;
  ChildLimits limits;
  /// Called as each case ends, with the number that have.
  std::function<void(size_t done, size_t total, const CheckResult&)> progress;
};

/// Checks the named files, and the .tir files beneath the named directories. Refuses to find none.
std::vector<CheckResult> checkFiles(const std::vector<std::string>& paths, const CheckOptions& options);

enum class ReportFormat : uint8_t { Text, JUnit, GitHub };
std::string formatReport(const std::vector<CheckResult>& results, ReportFormat format);
/// "3 passed, 1 failed"
std::string summarize(const std::vector<CheckResult>& results);

}  // namespace tirc
