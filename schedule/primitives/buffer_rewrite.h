#pragma once

// What the primitives that replace one buffer with another have in common.

#include <string_view>
#include <vector>

#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {

/// Refuses a name that is not a storage scope, such as "shared" or "global.vtcm".
void requireStorageScope(std::string_view scope);

/// Whether the loop is bound to GPU threads that share the memory of this scope, and so fill it together.
bool sharesMemoryAcross(const For& loop, std::string_view scope);

/// Where a buffer that is visible at the end of a path comes from.
struct Declaration {
  enum class Kind : uint8_t { Parameter, Scratch, View };
  Kind kind = Kind::Parameter;
  /// The position in the path of the statement that declares a scratch buffer or a view.
  size_t position = 0;
  /// The buffer whose memory it is.
  Buffer owner;
};
Declaration declarationOf(const Path& path, const Buffer& buffer);
/// The buffers whose memory `code` would touch at the end of the path.
std::vector<Buffer> ownersOf(const Path& path, const Stmt& code);
/// Refuses a view.
Declaration requireOwner(const Edit& edit, const Path& path, const Buffer& buffer);
/// Refuses a view or a parameter.
Declaration requireScratch(const Edit& edit, const Path& path, const Buffer& buffer, std::string_view help);

/// Refuses a statement that reaches the buffer other than by its own scalar loads and stores.
void requirePlainAccesses(const Edit& edit, const Stmt& stmt, const Buffer& buffer, std::string_view help);
/// The `T.match_buffer` views of a buffer in a statement, and their views in turn.
std::vector<Buffer> viewsOf(const Stmt& stmt, const Buffer& buffer);
/// Whether a view states the distance between its rows as a constant, which its source must then keep.
bool fixesStrides(const Buffer& view);
/// The first statement that takes the address of the buffer or of a view of it; null if there is none.
Stmt findAddressUse(const Stmt& stmt, const Buffer& buffer);

/// The entry for `buffer`, or null.
const Region* findRegion(const std::vector<Region>& regions, const Buffer& buffer);

/// How the uses of one buffer become uses of another of the same type.
struct Redirection {
  Buffer from;
  Buffer to;
  Callback<std::vector<Expr>(const Facts&, const std::vector<Expr>&)> indices;
  /// For a block's lists and, with the view, for the source of a `T.match_buffer`.
  Callback<std::vector<Range>(const Facts&, const std::vector<Range>&, const Buffer& view)> ranges;
};
/// Declarations are redirected too, and views follow their source into its scope.
Stmt redirect(const Facts& facts, const Stmt& stmt, const Redirection& redirection);

/// Removes a scratch buffer's allocation.
Stmt withoutAllocation(const Stmt& stmt, const Buffer& buffer);
/// Infers the lists of every block that mentions `buffer` in them again, innermost first.
Stmt inferRegionsAround(const Stmt& stmt, const Buffer& buffer);

/// Statements that touch each element of a region.
Stmt sweep(const Region& region, bool isWrite, Span span);
/// The accesses that a statement makes, over its own loops and the variables that are free in it.
Accesses accessesWithin(const Function& function, const Stmt& stmt, const Buffer& buffer);
Accesses onlyWrites(Accesses accesses);
Accesses onlyReads(Accesses accesses);
/// The variables that the statement itself declares, not counting those of its children.
std::vector<Var> variablesDeclaredBy(const Stmt& stmt);

Expr insideBuffer(const Buffer& buffer, const std::vector<Expr>& indices);
/// New variables `PREFIX0`, `PREFIX1`, ... that run over a shape.
Domain elementsOf(const std::vector<Expr>& shape, std::string_view prefix);
std::vector<Expr> indicesOf(const Domain& domain);
VarMap<Expr> valuesAt(const Domain& elements, const std::vector<Expr>& indices);

}  // namespace tirc
