#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/text/evaluator.h"

namespace tirc {

struct ParseOptions {
  /// Overrides for constants at the top of the file. A name that the file does not assign is an error.
  python::Defines defines;
  /// Names that are defined before the file's first line.
  std::vector<std::pair<std::string, python::Value>> globals;
};

/// Everything that a kernel file holds.
struct Module {
  /// The kernels, in the file's order. The halves of tensor intrinsics are not among them.
  std::vector<Function> functions;
  std::vector<TensorIntrinsic> intrinsics;
  Dialect dialect;
  /// The name of the `@I.ir_module` class; empty if the functions stand alone.
  std::string className;

  /// The first Relax function, if there is one. tirc skips them, and then wants the kernel named.
  Location relaxFunction;

  /// To run the file's own schedule, `load` these two into an Evaluator and call its global `schedule`.
  python::Tree syntax;
  python::Defines defines;
  /// The text of `def schedule(sch):`, after the top-level definitions that it uses; empty if there is none.
  std::string scheduleText;

  /// Whether the file has comments, docstrings or other code that `printModule` leaves out.
  bool losesTextInPrinting = false;

  bool hasSchedule() const { return !scheduleText.empty(); }
  /// The function of this name. With no name: the only function, or else `main`. The error lists the names.
  const Function& select(std::string_view name = {}) const;
};

/// Reads and verifies a file with at least one kernel.
Module parseModule(Source source, const ParseOptions& options = {});

/// Reads and verifies text that holds exactly one function.
Function parseFunction(std::string text, std::string path = "<text>");

/// From "0.19", "0.26.1" or "v0.24".
Dialect parseDialect(std::string_view version);

}  // namespace tirc
