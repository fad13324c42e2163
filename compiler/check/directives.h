#pragma once

// The comments in a kernel's file that say how to check it. docs/checking.md lists them.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tirc/compiler/run/arguments.h"
#include "tirc/ir/text/evaluator.h"

namespace tirc {

enum class Stage : uint8_t { Parse, Schedule, Lower, Compile, Run };

/// The texts that patterns and golden files can be about.
enum class Listing : uint8_t { Scheduled, Lowered, Llvm, Asm };
inline constexpr std::array<std::string_view, 4> kListingNames{"scheduled", "lowered", "llvm", "asm"};
inline constexpr std::array<std::string_view, 4> kListingPrefixes{"CHECK-SCHEDULED", "CHECK-LOWERED",
                                                                  "CHECK-LLVM", "CHECK-ASM"};
inline constexpr std::string_view kErrorPrefix = "CHECK-ERROR";

enum class Resource : uint8_t { ScalarisedLoops, Spills, ScratchBytes, Packets };
inline constexpr std::array<std::string_view, 4> kResourceNames{"scalarised-loops", "spills", "scratch-bytes",
                                                                "packets"};

struct Budget {
  Resource resource{};
  int64_t limit = 0;
  Location location;
};

struct Directives {
  std::string expectedError;
  Location expectedErrorAt;
  bool hasErrorPatterns = false;
  std::array<bool, 4> hasPatterns{};
  std::array<bool, 4> hasGolden{};
  std::vector<Budget> budgets;

  std::vector<std::string> targets;
  Stage stopAfter = Stage::Run;
  std::vector<std::string> passes;
  Scalars scalars;
  python::Defines defines;
  std::vector<std::string> constants;
  std::string schedule;
  std::string function;
  std::string dialect;
  int threads = 0;
};

/// The parts of a file between `# ---` lines. Each keeps its line numbers. Parts that hold nothing but plain
/// comments are left out, unless the file has no other.
struct CaseText {
  Source source;
  int line = 1;
};
std::vector<CaseText> splitCases(const Source& file);

/// Refuses a directive that is malformed or misspelt, or that nothing would ever check.
Directives readDirectives(const Source& source);

}  // namespace tirc
