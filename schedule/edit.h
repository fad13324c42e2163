#pragma once

#include <vector>

#include "tirc/ir/traverse.h"
#include "tirc/schedule/primitive.h"

namespace tirc {

/// A step that re-indexed a parameter: the caller's array must be converted through `map`.
struct ParameterLayout {
  size_t parameter = 0;
  std::vector<Expr> oldShape;
  std::vector<Expr> newShape;
  IndexMap map;
  PadValue padValue;
};

/// A compute_at that sample_compute_location tried out. In a trace the same move is the next step, and while
/// the body is still `before`, its result is `after`.
struct Rehearsal {
  NodeId block = 0;
  NodeId loop = 0;
  Stmt before;
  Stmt after;
};

/// The state that one step works on. The Schedule keeps it only if `apply` returns and the parallel and
/// vector loops that the step touched are still legal; it also points a refusal at the step's own line.
class Edit {
 public:
  Function function;
  std::vector<ParameterLayout> parameterLayouts;
  /// Those that the kernel's file declares.
  const std::vector<TensorIntrinsic>* intrinsics = nullptr;
  /// A step sets this when it cannot have made a parallel or vector loop illegal, to skip their proofs.
  bool keepsLoopKindsLegal = false;
  /// A step that only changes the order of what runs beneath one statement, keeping every dependence, sets
  /// this to the statement's path. The loops around that statement then need no new proof.
  Path reorderedWithin;
  /// The state from which sampling steps draw.
  uint64_t random = 0;
  Rehearsal rehearsal;

  /// The path from the root to a handle's statement. Refuses a handle whose statement is gone.
  Path pathTo(const LoopRef& loop) const;
  Path pathTo(const BlockRef& block) const;
  Path pathTo(const BlockOrLoop& target) const;

  /// Replaces the path's last statement. Paths taken earlier are stale afterwards.
  void replace(const Path& path, Stmt replacement);
  /// Removes the path's last statement, and the loops and conditions that this leaves empty.
  void remove(const Path& path);

  Location locate(const Stmt& stmt) const { return function.locate(stmt.span()); }
};

/// What `Edit::pathTo` returns, for a function that is not being edited.
Path livePath(const Function& function, const BlockOrLoop& target);

/// The position in `path` of the nearest block strictly above its last statement: the scope.
std::optional<size_t> scopeIndex(const Path& path);
/// The path to that scope. Refuses the root block, which has none.
Path scopeOf(const Path& path);
/// The loops between the last statement and its scope, outermost first.
std::vector<Stmt> loopsAbove(const Path& path);
/// The nearest blocks strictly beneath a statement, in program order.
std::vector<Stmt> childBlocks(const Stmt& stmt);
/// Those that a walk reaches if it passes over the statements for which `enters` is false.
std::vector<Stmt> childBlocks(const Stmt& stmt, StmtTest enters);

}  // namespace tirc
