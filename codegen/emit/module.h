#pragma once

#include "tirc/codegen/backend.h"

namespace tirc {

/// The name of the function of type Kernel::Entry in a module that is loaded into this process.
inline constexpr std::string_view kEntrySymbol = "tirc.entry";

/// Defines the C function of a lowered function, under that function's name.
void defineCFunction(Builder& builder, Runtime& runtime, const Function& lowered);
/// Defines the same as a Kernel::Entry.
void defineSlotFunction(Builder& builder, Runtime& runtime, const Function& lowered);

}  // namespace tirc
