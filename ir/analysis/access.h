#pragma once

// The evidence for legality: what the loops, bindings, guards and bodies really touch.

#include <string>
#include <vector>

#include "tirc/ir/arith/affine.h"
#include "tirc/ir/traverse.h"

namespace tirc {

/// A loop around a point of the program. The lanes of a vector access, the elements behind a pointer and
/// the rounds of a `while` count as loops too, with id 0.
struct EnclosingLoop {
  NodeId id = 0;
  Var var;
  Range range;
};

/// The instances of a point of the program, in terms of loop variables and the function's own variables
/// alone: block iterators and bindings that do not read memory are substituted away.
struct Nest {
  /// Outermost first, through all enclosing blocks.
  std::vector<EnclosingLoop> loops;
  /// Predicates and conditions that hold here.
  std::vector<Expr> guards;
  /// False under a condition that reads memory, so that some instances may not run.
  bool alwaysRuns = true;

  Domain domain(size_t firstLoop = 0) const;
  /// `outer` with these loops and guards added.
  Facts facts(const Facts& outer) const;
  /// The position of a loop in `loops`.
  std::optional<size_t> depthOf(NodeId loop) const;
};

/// A nest, and the values of the iterators and bindings that are in scope there.
struct Context {
  Nest nest;
  VarMap<Expr> values;
  /// Of the whole nest, with the function's sizes.
  Facts facts;

  Expr resolve(const Expr& expr) const { return substitute(expr, values); }
};
/// The context in which the path's last statement starts: outside its own loop or bindings.
Context contextOf(const Function& function, const Path& path);
/// The context of the body of the path's last statement, a loop or a block.
Context contextInside(const Function& function, const Path& path);

struct Access {
  /// The buffer that owns the memory: an access through a view counts against its source.
  Buffer buffer;
  bool isWrite = false;
  std::vector<Expr> indices;
  Nest nest;
  /// Grows in the order of the text; a statement's reads come before its write.
  int order = 0;
  /// The innermost block around the access, or null.
  Stmt block;
  /// The ids of all blocks around it, outermost first.
  std::vector<NodeId> blocks;
  bool inInit = false;
  /// Through a pointer or a reshaped view: `indices` only bound what may be touched.
  bool isOpaque = false;
  /// Nonzero for the read and the write of an update such as `C[i] = C[i] + x`, whose instances may run in
  /// any order. Accesses with the same number belong to the same update.
  int update = 0;
  /// How many of the loops are outside the buffer's allocation. Iterations of those share no memory.
  size_t allocationDepth = 0;
  Span span;

  bool isUnder(NodeId loopOrBlock) const;
};

using Accesses = std::vector<Access>;

/// Every access in the function, in order.
Accesses collectAccesses(const Function& function);
/// The accesses beneath the path's last statement, with nests from the root.
Accesses collectAccesses(const Function& function, const Path& path);
/// The accesses to these buffers in the whole function.
Accesses collectAccesses(const Function& function, const std::vector<Buffer>& buffers);

/// The buffers that a statement really reads and writes, in order of first access, by a plain walk.
struct BufferUses {
  std::vector<Buffer> reads;
  std::vector<Buffer> writes;
  /// Those whose pointer is taken or that have a view; they are in both lists above as well when the
  /// direction is not known.
  std::vector<Buffer> aliased;
};
BufferUses bufferUses(const Stmt& stmt);

}  // namespace tirc
