#pragma once

#include "tirc/codegen/backend.h"
#include "tirc/codegen/signature.h"

namespace tirc {

/// Emits a lowered function's body into the function that is being defined, given a value for each entry of
/// its signature. Gives the status.
Value emitBody(Builder& builder, Runtime& runtime, const Function& function, const Signature& signature,
               const Builder::Values& arguments);

}  // namespace tirc
