#pragma once

// What the primitives that replace loops have in common.

#include <string>
#include <string_view>

#include "tirc/schedule/edit.h"

namespace tirc {

/// Refuses a loop with annotations or a thread binding, which `method` would lose by replacing it.
void requireBareLoop(const Edit& edit, const For& loop, std::string_view method);
/// Also refuses a loop that does not start at 0.
void requirePlainLoop(const Edit& edit, const For& loop, std::string_view method);
/// Refuses a loop whose bounds read memory that `region` may write: `method` changes when they are evaluated.
void requireSteadyBounds(const Edit& edit, const For& loop, const Stmt& region, std::string_view method);

/// `base + suffix`, with a long base cut short, because repeated fusing would double its length each time.
std::string derivedName(std::string_view base, std::string_view suffix);

/// The position of the factor that is None, if one is. Refuses two of those, and one that is not positive.
std::optional<size_t> inferredFactor(const std::vector<IntArg>& factors, std::string_view method);

/// `nest`, which is to replace the path's last statement, with the bounds of its loops and the bindings and
/// predicates of its nearest blocks simplified. A loop of extent 1 leaves them unless `preserveUnitIters`.
Stmt simplifyBindings(const Function& function, const Path& path, const Stmt& nest, bool preserveUnitIters);

}  // namespace tirc
