#include "tirc/schedule/primitives/merge.h"

#include <algorithm>

#include "tirc/ir/analysis/dependence.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/loop_rewrite.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

/// One of the nests to join.
struct Piece {
  /// Outermost first.
  std::vector<For> loops;
  /// Among the statements of the common parent.
  size_t position = 0;
};

/// The path to the innermost statement that holds all the paths' ends, or is one.
Path commonPrefix(const std::vector<Path>& paths) {
  Path prefix = paths.front();
  for (const Path& path : paths) {
    auto isSame = [](const Stmt& a, const Stmt& b) { return a.same(b); };
    prefix.erase(std::ranges::mismatch(prefix, path, isSame).in1, prefix.end());
  }
  return prefix;
}

Piece pieceOf(const Edit& edit, const Path& parent, const Path& path) {
  const Seq* siblings = parent.back().as<Seq>();
  auto isLoop = [](const Stmt& stmt) { return stmt.as<For>() != nullptr; };
  if (!siblings || !std::all_of(path.begin() + parent.size(), path.end(), isLoop)) {
    throw error("not-a-nest", "loop `{}` does not end a perfect nest that stands beside the other nests",
                path.back().to<For>().var.name())
        .at(edit.locate(path.back()))
        .help("merge takes one loop from each of several nests in one sequence of statements");
  }
  Piece piece;
  piece.position =
      std::ranges::find(siblings->stmts, path[parent.size()].id(), &Stmt::id) - siblings->stmts.begin();
  for (size_t index = parent.size(); index < path.size(); ++index) {
    piece.loops.push_back(path[index].to<For>());
    requirePlainLoop(edit, piece.loops.back(), Merge::kInfo.method);
    requireSteadyBounds(edit, piece.loops.back(), parent.back(), Merge::kInfo.method);
  }
  return piece;
}

/// The body of `piece` over the variables of `merged`, whose extents it must have.
Stmt bodyOver(const Edit& edit, const Facts& facts, const Piece& piece, const std::vector<For>& merged) {
  if (piece.loops.size() != merged.size()) {
    throw error("merge-extents", "one nest has {} loops to merge and another has {}", merged.size(),
                piece.loops.size())
        .at(edit.function.locate(piece.loops.back().span));
  }
  VarMap<Expr> values;
  for (size_t index = 0; index < merged.size(); ++index) {
    const For& loop = piece.loops[index];
    if (!facts.provesEqual(substitute(loop.extent, values), merged[index].extent)) {
      throw error("merge-extents", "loop `{}` has extent {}, but the loop that it would join has {}",
                  loop.var.name(), toText(loop.extent), toText(merged[index].extent))
          .at(edit.function.locate(loop.span))
          .help("split or loop_partition can give the two the same extent");
    }
    values[loop.var] = merged[index].var;
  }
  return substitute(piece.loops.back().body, values);
}

/// What is left of one of the parent's statements after the merge.
struct Part {
  Accesses accesses;
  /// The statement's new position, and then its body's position in the merged loop.
  size_t position = 0;
  std::optional<size_t> rank;
};

/// `first` ran wholly before `second`. No two of their instances that now run the other way round may meet.
std::optional<Conflict> findReversal(const Function& function, const Part& first, const Part& second,
                                     size_t outerDepth, size_t mergedDepth) {
  std::vector<std::vector<Direction>> reversed;
  std::vector<Direction> same(outerDepth, Direction::Same);
  bool bothMerged = first.rank && second.rank;
  for (size_t depth = 0; bothMerged && depth < mergedDepth; ++depth) {
    reversed.push_back(same);
    reversed.back().push_back(Direction::Later);
    same.push_back(Direction::Same);
  }
  if (bothMerged ? *second.rank < *first.rank : second.position < first.position) reversed.push_back(same);
  for (const std::vector<Direction>& directions : reversed) {
    for (const Access& a : first.accesses) {
      for (const Access& b : second.accesses) {
        if (a.buffer != b.buffer || (!a.isWrite && !b.isWrite)) continue;
        if (auto conflict = findOverlap(function, a, b, directions)) return conflict;
      }
    }
  }
  return std::nullopt;
}

/// The accesses of `stmt`, were it to stand in place of the path's last statement.
Accesses accessesAt(const Function& function, Path path, const Stmt& stmt) {
  Stmt replacement = stmt;
  for (size_t index = path.size(); index-- > 0;) {
    Stmt parent = index > 0 ? replaceAt({path[index - 1], path[index]}, replacement) : Stmt{};
    path[index] = std::exchange(replacement, parent);
  }
  return collectAccesses(function, path);
}

void requireOrderKept(const Edit& edit, const Path& parent, const std::vector<Piece>& pieces,
                      const std::vector<For>& merged, const std::vector<Stmt>& bodies) {
  const std::vector<Stmt>& siblings = parent.back().to<Seq>().stmts;
  auto [first, last] = std::ranges::minmax(pieces, {}, &Piece::position);
  std::vector<Part> parts;
  for (size_t position = first.position; position <= last.position; ++position) {
    size_t rank = std::ranges::find(pieces, position, &Piece::position) - pieces.begin();
    parts.push_back(rank == pieces.size()
                        ? Part{accessesAt(edit.function, parent, siblings[position]), position}
                        : Part{accessesAt(edit.function, parent, wrapInLoops(merged, bodies[rank])),
                               pieces.back().position, rank});
  }
  size_t outerDepth = contextOf(edit.function, parent).nest.loops.size();
  for (size_t later = 1; later < parts.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      auto conflict = findReversal(edit.function, parts[earlier], parts[later], outerDepth, merged.size());
      if (!conflict) continue;
      throw conflict->explain(
          error("merge-dependence", "merging these loops {} reverse a dependence through `{}`",
                conflict->certain ? "would" : "might", conflict->buffer->name)
              .help("list the nests in program order, merge fewer levels, or use compute_at"),
          edit.function);
    }
  }
}

}  // namespace

LoopRef Merge::apply(Edit& edit) const {
  if (loops.size() < 2) throw error("bad-argument", "merge needs at least two loops");
  std::vector<Path> paths;
  for (const LoopRef& loop : loops) paths.push_back(edit.pathTo(loop));
  Path parent = commonPrefix(paths);
  std::vector<Piece> pieces;
  for (const Path& path : paths) {
    Piece piece = pieceOf(edit, parent, path);
    if (std::ranges::count(pieces, piece.position, &Piece::position) > 0) {
      throw error("bad-argument", "the nest of loop `{}` is listed twice", piece.loops.back().var.name());
    }
    pieces.push_back(std::move(piece));
  }

  std::vector<For> merged;
  VarMap<Expr> renamed;
  for (const For& loop : pieces.front().loops) {
    Var var(derivedName(loop.var.name(), "_m"), loop.var.type());
    merged.push_back(
        {.var = var, .min = loop.min, .extent = substitute(loop.extent, renamed), .span = loop.span});
    renamed[loop.var] = var;
  }
  Facts facts(edit.function);
  std::vector<Stmt> bodies;
  for (const Piece& piece : pieces) bodies.push_back(bodyOver(edit, facts, piece, merged));
  requireOrderKept(edit, parent, pieces, merged, bodies);

  // As in TVM, the merged nest stands where the last one that is listed stood.
  std::vector<Stmt> siblings = parent.back().to<Seq>().stmts;
  for (const Piece& piece : pieces) siblings[piece.position] = {};
  siblings[pieces.back().position] = wrapInLoops(merged, sequence(bodies));
  edit.replace(parent, sequence(std::move(siblings)));
  return {merged.back().id};
}

}  // namespace tirc
