#pragma once

#include "tirc/ir/interpreter/array.h"
#include "tirc/ir/traverse.h"

namespace tirc {

/// The end of each array that touches a guard page. A stray write is caught at the other end too, but a stray
/// read only once it leaves the page.
enum class GuardedEnd : uint8_t { Last, First };

/// Calls `run` on copies of the arrays that lie between guard pages, then copies them back. An access just
/// outside one, from any thread, becomes an Error that names the parameter. Calls take turns.
void runGuarded(const Function& function, const Arguments& arguments, Callback<void(const Arguments&)> run,
                GuardedEnd end = GuardedEnd::Last);

}  // namespace tirc
