#include "tirc/schedule/primitives/add_unit_loop.h"

#include "tirc/schedule/loop_rewrite.h"

namespace tirc {

LoopRef AddUnitLoop::apply(Edit& edit) const {
  Path path = edit.pathTo(target);
  if (path.size() == 1) throw error("root-block", "no loop can go around the root block");
  Stmt loop = loopOver(Var("u", kInt32), intImm(1), path.back());
  edit.replace(path, simplifyBindings(edit.function, path, loop, /*preserveUnitIters=*/true));
  edit.keepsLoopKindsLegal = true;
  return {loop.id()};
}

}  // namespace tirc
