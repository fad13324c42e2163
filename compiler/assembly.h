#pragma once

// Reads the comments that LLVM leaves in assembly.

#include <string>
#include <string_view>
#include <vector>

namespace tirc {

struct InnerLoop {
  std::string text;
  /// The number of loops that it is in, itself included.
  int depth = 0;
  int instructions = 0;
  /// The instructions that store a register on the stack for lack of another, or load it back.
  int spills = 0;
};

/// The loops that hold no other, deepest first and then longest first.
std::vector<InnerLoop> innermostLoops(std::string_view assembly);

}  // namespace tirc
