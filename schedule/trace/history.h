#pragma once

// How the spelling of traces differs between TVM's releases.

#include <string>
#include <string_view>

#include "tirc/ir/function.h"
#include "tirc/schedule/primitive.h"

namespace tirc {

/// The name in a primitive's declaration, given the one in any release.
std::string_view currentKind(std::string_view kind);
std::string_view currentMethod(std::string_view method);
std::string_view currentKeyword(const PrimitiveInfo& primitive, std::string_view keyword);

/// The name that a release uses.
std::string_view kindIn(Dialect dialect, const PrimitiveInfo& primitive);
std::string_view methodIn(Dialect dialect, const PrimitiveInfo& primitive);

/// Whether a release has a primitive, with today's meaning, and whether it has one of its arguments.
bool existsIn(Dialect dialect, const PrimitiveInfo& primitive);
bool existsIn(Dialect dialect, const PrimitiveInfo& primitive, const Field& field);

/// `tir` or `tirx`: the module that holds expressions and index maps.
std::string_view tirModuleIn(Dialect dialect);

/// Through 0.12, pad_einsum took the amounts to add to a block's extents, and not the multiples to round them
/// up to. Only a zero tells such a list from a new one; one that has a zero is converted.
void upgradePadding(std::vector<int64_t>& padding, const Block& block);

}  // namespace tirc
