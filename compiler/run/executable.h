#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tirc/codegen/kernel.h"
#include "tirc/compiler/constants.h"
#include "tirc/compiler/pipeline.h"
#include "tirc/compiler/run/guard.h"

namespace tirc {

/// A scheduled function, ready to be called on a target or in the interpreter.
class Executable {
 public:
  /// `constants` are the positions of the parameters that may be repacked ahead of time.
  Executable(const Function& scheduled, const TargetChoice& target,
             const std::vector<size_t>& constants = {});
  /// The program's selected function.
  explicit Executable(const Program& program);

  /// What `run` and `pack` take.
  const Function& signature() const { return signature_; }
  /// Packs, and runs once with every array between guard pages.
  void run(const Arguments& arguments, GuardedEnd end = GuardedEnd::Last) const;

  /// The arguments for `kernel`: those given, with each constant operand replaced by its packed form.
  Arguments pack(const Arguments& arguments, GuardedEnd end = GuardedEnd::Last) const;
  const SplitFunction& split() const { return split_; }
  /// Null in the interpreter.
  const Kernel* kernel() const { return kernel_.get(); }
  /// The ways in which the code that runs differs from what `build` gives.
  std::vector<std::string> caveats() const;

 private:
  Function signature_;
  SplitFunction split_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<std::unique_ptr<Kernel>> packers_;
};

}  // namespace tirc
