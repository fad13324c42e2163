#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/function.h"

namespace tirc {

/// The intrinsic of this name in TVM's library. Its implementation is portable vector TIR, so it gives the
/// described values on every target, in one instruction where there is one.
std::optional<TensorIntrinsic> builtinIntrinsic(std::string_view name);
std::vector<std::string> builtinIntrinsicNames();

}  // namespace tirc
