#pragma once

// Connects array files to parameters.

#include <string>
#include <vector>

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/run/arguments.h"

namespace tirc {

/// `parameter` is a name or a position. It is empty for an .npz file that holds each array under its own.
struct ArrayFile {
  std::string parameter;
  std::string path;

  /// From "A=a.npy" or "arrays.npz".
  static ArrayFile parse(const std::string& text);
};

/// An .npz file that is given for one parameter must hold an array of that name, or a single array.
void readInputs(const Function& function, const std::vector<ArrayFile>& inputs, ArgumentBinder& binder);

/// An .npz file with no parameter gets all that the function writes. Several may share one .npz file.
void addOutputs(const Function& function, const Arguments& arguments, const std::vector<ArrayFile>& outputs,
                OutputFiles& files);

}  // namespace tirc
