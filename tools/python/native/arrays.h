#pragma once

// Python's arrays and numbers as operands, and tirc's arrays as Python's. Nothing is copied.

#include "binding.h"
#include "tirc/compiler/run/caller.h"

namespace tirc::binding {

/// Imports NumPy, which must come before any other function here.
void prepareArrays();

/// Returns what keeps the memory alive, if the object alone does not. `name` is for messages.
[[nodiscard]] nb::object readArray(nb::handle object, const std::string& name, Operand& operand);
void readNumber(nb::handle object, const std::string& name, Operand& operand);

/// A tensor if `model` is one of PyTorch's, and otherwise a NumPy array.
nb::object exportArray(const Array& array, nb::handle model);

}  // namespace tirc::binding
