#pragma once

// Loads and stores, seen alike.

#include <unordered_set>
#include <vector>

#include "tirc/ir/traverse.h"

namespace tirc::lower {

/// What a load or store touches.
struct Element {
  Buffer buffer;
  std::vector<Expr> indices;
};

/// For look-up only.
using BufferSet = std::unordered_set<Buffer, BufferHash>;

using AccessVisitor = Callback<void(const Element&, bool isWrite)>;
/// Visits the statement's own accesses, and not those of its children.
void forEachOwnAccess(const Stmt& stmt, AccessVisitor visit);
void forEachAccess(const Stmt& stmt, AccessVisitor visit);

/// Gives the element that an access goes to instead, or one with a null buffer to leave it.
using AccessRewriter = Callback<Element(const Element&)>;
Stmt redirectOwnAccesses(const Stmt& stmt, AccessRewriter redirect);
Stmt redirectAccesses(const Stmt& stmt, AccessRewriter redirect);

bool dependsOn(const std::vector<Expr>& indices, const Var& var);
bool reads(const Expr& expr, const Buffer& buffer);
bool allocates(const Stmt& stmt, const Buffer& buffer);
bool touches(const Stmt& stmt, const Buffer& buffer);
/// In order of first store.
std::vector<Buffer> writtenBuffers(const Stmt& stmt);
/// The buffers whose elements have more than one name: views, their sources, those whose pointer is taken,
/// and those with a vector access that may run on past the end of a row.
BufferSet aliasedBuffers(const Function& function);

/// In elements, in `type`.
std::vector<Expr> stridesOf(const Buffer& buffer, DType type);
/// The distance of the element from the buffer's data pointer, in elements. It is not simplified.
Expr flatIndex(const Element& element, DType type);

}  // namespace tirc::lower
