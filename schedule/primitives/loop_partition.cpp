#include "tirc/schedule/primitives/loop_partition.h"

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/loop_rewrite.h"

namespace tirc {
namespace {

std::vector<int64_t> lengthsOf(const Edit& edit, const std::vector<IntArg>& factors, const For& loop) {
  std::optional<size_t> inferred = inferredFactor(factors, LoopPartition::kInfo.method);
  if (!loop.min.constant() || !loop.extent.constant()) {
    throw error("bad-factors",
                "loop_partition takes a loop with constant bounds, and `{}` runs {} times from {}",
                loop.var.name(), toText(loop.extent), toText(loop.min))
        .at(edit.function.locate(loop.span))
        .help("split guards the last tile, and lowering gives that tile a loop of its own");
  }
  int64_t rest = *loop.extent.constant();
  std::vector<int64_t> lengths;
  for (const IntArg& factor : factors) {
    lengths.push_back(factor.value.value_or(0));
    if (lengths.back() >= rest) {
      throw error("bad-factors", "the lengths must add up to less than {}, the extent of loop `{}`",
                  toText(loop.extent), loop.var.name())
          .at(edit.function.locate(loop.span))
          .help("leave out the last length: what remains becomes a piece by itself");
    }
    rest -= lengths.back();
  }
  if (inferred) lengths[*inferred] = rest;
  if (!inferred) lengths.push_back(rest);
  return lengths;
}

/// A copy of `whole` that runs over `range`, with its blocks named after its variable.
For pieceOf(const For& whole, const Var& var, const Range& range) {
  Stmt body = rewrite(cloneFresh(substitute(whole.body, {{whole.var, var}})), [&](const Stmt& stmt) -> Stmt {
    if (!stmt.as<Block>()) return stmt;
    Block block = stmt.to<Block>();
    block.name += "_" + var.name();
    // A reduction's domain says when the init runs, so only a spatial one may shrink.
    for (BlockIter& iter : block.iters) {
      if (iter.kind == IterKind::Spatial && iter.binding.same(var)) iter.domain = range;
    }
    return block;
  });
  return {.var = var, .min = range.min, .extent = range.extent, .body = body, .span = whole.span};
}

Stmt wrapped(std::string name, Stmt body, Span span) {
  return withInferredRegions({.name = std::move(name), .body = std::move(body), .span = span});
}

}  // namespace

std::vector<LoopRef> LoopPartition::apply(Edit& edit) const {
  Path path = edit.pathTo(loop);
  const For& whole = path.back().to<For>();
  requireBareLoop(edit, whole, kInfo.method);
  std::vector<int64_t> lengths = lengthsOf(edit, factors, whole);
  std::vector<Stmt> blocks = childBlocks(path.back());
  std::string prefix = blocks.empty() ? "" : blocks.front().to<Block>().name + "_";

  std::vector<LoopRef> loops;
  std::vector<Stmt> pieces;
  DType type = whole.var.type();
  int64_t start = *whole.min.constant();
  for (int64_t length : lengths) {
    Var var(derivedName(whole.var.name(), std::to_string(loops.size())), type);
    Stmt piece = pieceOf(whole, var, {intImm(start, type), intImm(length, type)});
    loops.push_back({piece.id()});
    piece = simplifyBindings(edit.function, path, piece, preserveUnitIters);
    pieces.push_back(wrapped(prefix + var.name() + "_partition", piece, whole.span));
    start += length;
  }
  edit.replace(path, wrapped(prefix + whole.var.name() + "_common", sequence(std::move(pieces)), whole.span));
  return loops;
}

}  // namespace tirc
