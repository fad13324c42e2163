#pragma once

// The view of one block and its loops that the primitives which rebuild a whole nest work on.

#include <optional>
#include <string_view>
#include <vector>

#include "tirc/ir/analysis/dependence.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/schedule/edit.h"

namespace tirc {

/// A block and the loops around it, from some statement of its scope inward. The conditions and bindings that
/// stand between those loops are folded into the block.
struct BlockNest {
  /// From the root to the block.
  Path path;
  /// The position in `path` of the nest's outermost statement.
  size_t top = 0;
  /// Outermost first.
  std::vector<For> loops;
  Block block;
  /// What holds where the nest starts, and the number of loops around that point through all scopes.
  Facts outside;
  size_t depth = 0;

  Path topPath() const { return {path.begin(), path.begin() + top + 1}; }
  /// `outside` with the loops' ranges, but without the block's predicate.
  Facts facts() const;
  /// Replaces the block's iterators with their bindings.
  Expr overLoops(const Expr& expr) const;
  std::vector<Expr> overLoops(const std::vector<Expr>& exprs) const;
  /// Whether the loop appears in the binding of a reduce iterator, or of one of any other kind.
  bool feedsReduce(const For& loop) const;
  bool feedsSpatial(const For& loop) const;
  /// Whether the nest runs nothing but the block.
  bool isPerfect() const;
};

/// The nest from `path[top]` down to the block that ends `path`. Refuses one in which something other than
/// the loops decides whether and how the block runs, such as a `while` or a condition that reads memory.
BlockNest nestFrom(const Edit& edit, const Path& path, size_t top);
/// The nest from a loop, which must be around the block and in its scope.
BlockNest nestFrom(const Edit& edit, const Path& path, const LoopRef& loop);
/// The nest of all the loops in the block's scope.
BlockNest wholeNest(const Edit& edit, const Path& path);
/// The nest from the loop that ends `path` to the only block beneath it. Refuses a loop that runs anything
/// else.
BlockNest nestBeneath(const Edit& edit, const Path& path, std::string_view help);
/// Refuses a nest that runs anything but its block.
void requirePerfect(const Edit& edit, const BlockNest& nest, std::string_view help);

/// What holds where `child` starts, given what holds where its parent does.
Facts factsBeneath(const Facts& facts, const Stmt& parent, const Stmt& child);
/// What holds where the path's last statement starts, over the iterators and bindings in scope there too.
Facts factsAt(const Function& function, const Path& path);
/// The parts of `condition` that `facts` do not prove, as a block's predicate: null if none is left.
Expr unprovedPart(const Facts& facts, const Expr& condition);
/// A range that holds the values of `expr` over `domain` where `conditions` hold, if its type can count them.
std::optional<Range> rangeOver(const Facts& facts, const Expr& expr, const Domain& domain,
                               const std::vector<Expr>& conditions = {});
/// For each iterator a range that holds all its values: its declared domain wherever that is proved to.
std::optional<Domain> iteratorDomain(const BlockNest& nest);

Domain domainOf(const std::vector<For>& loops);
/// Each loop's variable at its first iteration.
VarMap<Expr> firstIteration(const std::vector<For>& loops);
/// Each of the loops runs at least once.
Expr allRun(const std::vector<For>& loops);
/// `body` beneath the loops, which keep their ids.
Stmt wrapInLoops(const std::vector<For>& loops, Stmt body);
/// The block beneath new serial loops `PREFIX0`, `PREFIX1`, ..., one for each iterator, over its domain. The
/// block's predicate is given over its iterators.
Stmt loopOverIterators(Block block, std::string_view prefix);

/// Whether only the block writes the buffer and the caller never sees it, so that an element which the block
/// leaves alone has no value that could be lost.
bool isScratchOf(const Function& function, const Buffer& buffer, NodeId block);

/// `allRun`, or null where that makes no difference: only symbolic sizes decide it, so the block either never
/// runs or always does, and it writes nothing but scratch of its own.
Expr allRunIfItShows(const Function& function, const Block& block, const std::vector<For>& loops);
/// Refuses a block that reaches memory which it writes under two names, such as a buffer and a view of it.
void requireNoAliases(const Edit& edit, const BlockNest& nest);

/// Replaces the path's last statement, and gives the new buffers to the block of its scope.
void replaceAndAllocate(Edit& edit, const Path& path, Stmt replacement, const std::vector<Buffer>& buffers);

}  // namespace tirc
