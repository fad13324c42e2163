#pragma once

// What the two directions of inlining have in common.

#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {

/// A block whose body is one store, with its bindings substituted and its conditions joined.
struct Assignment {
  Store store;
  /// Null when there is none.
  Expr condition;
};

void requireNoInit(const Edit& edit, const Stmt& stmt, std::string_view help);

/// Inlining changes how often, and when, an expression is evaluated.
void requirePure(const Edit& edit, const Stmt& block);

Error notOneStore(const Edit& edit, const Stmt& block, const Stmt& obstacle);

Assignment assignmentOf(const Edit& edit, const Stmt& stmt);

/// Values over `elements` for those of the block's iterators that `user` mentions, such that at `indices`
/// they are the iterators again, in every instance that runs.
VarMap<Expr> recoverIterators(const Edit& edit, const Path& path, const Assignment& assignment,
                              const std::vector<Expr>& indices, const Domain& elements, const Stmt& user);

/// Refuses code of the block at the end of `path` that uses a name which is declared at a position from
/// `first` on, unless `isVisible` says that the statement there is around the code's new place too.
void requireMovable(const Edit& edit, const Path& path, size_t first, const Stmt& code,
                    Callback<bool(size_t)> isVisible);

/// `stmt` with each load of `buffer` replaced by `valueAt` its indices.
Stmt replaceLoads(const Stmt& stmt, const Buffer& buffer, Callback<Expr(const std::vector<Expr>&)> valueAt);

/// The depth of the innermost loops in each iteration of which `write` fills what `read` takes; nothing if it
/// does not even do so by depth `outermost`.
std::optional<size_t> depthOfFilling(const Function& function, const Access& write, const Access& read,
                                     size_t outermost);

/// An access that runs after `early` and before `late`, which are one access in two places, and that
/// conflicts.
std::optional<Conflict> findAccessBetween(const Function& function, const Access& early, const Access& late,
                                          const Accesses& others, size_t depth);

void removeWithBuffer(Edit& edit, const BlockRef& block, const Buffer& buffer);

/// Returns the one store among a buffer's accesses.
Access requireOneWrite(const Function& function, const Accesses& accesses);

}  // namespace tirc
