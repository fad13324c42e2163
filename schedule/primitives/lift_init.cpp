#include "tirc/schedule/primitives/lift_init.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/recompute.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// Those of the block's own init, which come before those of any init inside its body.
Accesses initAccesses(const Function& function, const BlockNest& nest, const Accesses& beneath) {
  Path toInit = nest.path;
  toInit.push_back(nest.path.back().to<Block>().init);
  size_t count = collectAccesses(function, toInit).size();
  Accesses found;
  for (const Access& access : beneath) {
    if (found.size() < count && access.inInit && access.isUnder(nest.block.id)) found.push_back(access);
  }
  return found;
}

/// An update's read touches what its write does, so only the write needs to be looked at.
bool isReadOfUpdate(const Access& access) { return access.update != 0 && !access.isWrite; }

/// Something that runs before an instance of the init and depends on it or the other way round.
std::optional<Conflict> findOvertaken(const Function& function, const Accesses& beneath, const Accesses& init,
                                      size_t depth) {
  for (const Access& lifted : init) {
    for (const Access& other : beneath) {
      if ((!lifted.isWrite && !other.isWrite) || isReadOfUpdate(other)) continue;
      // The statements of one instance of the init move together.
      Access overtaken = other;
      if (other.order >= init.front().order) overtaken.order = std::max(other.order, lifted.order);
      if (auto conflict = findEarlierOverlap(function, overtaken, lifted, depth)) return conflict;
    }
  }
  return std::nullopt;
}

/// Whether folding all the terms a second time leaves the result as it is.
bool isIdempotent(const Update& update) {
  return llvm::none_of(update.ops, [](Op op) { return op == Op::Add || op == Op::Mul || op == Op::BitXor; });
}

/// Whether the nest only repeats a whole maximum, or the like, over the same terms, and only finished results
/// are read. One init then serves all the rounds.
bool repeatsHarmlessly(const Function& function, const BlockNest& nest, const Accesses& beneath,
                       const Accesses& init) {
  std::optional<Update> update = matchUpdate(nest.block.body);
  auto round = llvm::find_if(nest.loops,
                             [&](const For& loop) { return nest.feedsReduce(loop) && !loop.extent.is(1); });
  if (!update || !isIdempotent(*update) || round == nest.loops.end()) return false;
  Expr startsRound =
      substitute(nest.overLoops(initCondition(nest.block)), firstIteration({round, nest.loops.end()}));
  if (!nest.facts().prove(startsRound)) return false;
  if (findOvertaken(function, beneath, init, nest.depth + (round - nest.loops.begin()))) return false;

  Accesses all = collectAccesses(function);
  return llvm::all_of(init, [&](const Access& lifted) {
    auto seesFinishedValue = [&](const Access& other) {
      if (other.buffer != lifted.buffer || other.isUnder(nest.block.id)) return true;
      return !other.isWrite && !other.isUnder(round->id) &&
             !findUncoveredRead(function, other, {lifted}, nest.depth);
    };
    return lifted.isWrite && llvm::all_of(beneath, seesFinishedValue) &&
           recomputesSameValues(function, all, lifted.buffer, nest.depth);
  });
}

/// Leaves the block with just the views that its body goes through.
void dropUnusedViews(Block& block) {
  BufferUses used = bufferUses(block.body);
  std::vector<Buffer> needed = used.reads;
  llvm::append_range(needed, used.writes);
  std::vector<MatchBuffer> kept;
  for (const MatchBuffer& match : llvm::reverse(block.matches)) {
    if (!llvm::is_contained(needed, match.view)) continue;
    needed.push_back(match.source.buffer);
    kept.insert(kept.begin(), match);
  }
  block.matches = std::move(kept);
}

Block initBlockOf(const Block& block) {
  Block init{.name = block.name + "_init",
             .writes = block.writes,
             .matches = block.matches,
             .annotations = block.annotations,
             .body = block.init,
             .span = block.span};
  dropUnusedViews(init);
  init.reads = inferRegions(init).reads;
  BufferUses used = bufferUses(block.init);
  llvm::copy_if(block.allocations, std::back_inserter(init.allocations),
                [&](const Buffer& buffer) { return llvm::is_contained(used.writes, buffer); });
  VarMap<Expr> atStart;
  for (const BlockIter& iter : block.iters) {
    if (iter.kind == IterKind::Reduce) {
      atStart[iter.var] = iter.domain.min;
    } else {
      init.iters.push_back(iter);
    }
  }
  return substitute(init, atStart).to<Block>();
}

}  // namespace

void checkInitCanRise(const Edit& edit, const BlockNest& nest) {
  const Block& block = nest.block;
  Accesses beneath = collectAccesses(edit.function, nest.topPath());
  Accesses init = initAccesses(edit.function, nest, beneath);
  BufferUses inBody = bufferUses(block.body);
  for (const Access& access : init) {
    if (llvm::is_contained(block.allocations, access.buffer) &&
        llvm::is_contained(inBody.reads, access.buffer)) {
      throw error("init-cannot-move",
                  "the init of block `{}` shares the block's own buffer `{}` with its body", block.name,
                  access.buffer->name)
          .at(edit.function.locate(access.span))
          .help("allocate the buffer outside the block");
    }
  }
  std::optional<Conflict> conflict = findOvertaken(edit.function, beneath, init, nest.depth);
  if (!conflict || repeatsHarmlessly(edit.function, nest, beneath, init)) return;
  throw conflict
      ->explain(error("init-cannot-move",
                      "the init of block `{}` cannot run before loop `{}`, which uses elements "
                      "of `{}` before it initialises them",
                      block.name, nest.loops.front().var.name(), conflict->buffer->name),
                edit.function)
      .help(
          "if the loop computes an element more than once, each round needs its own init: choose a loop "
          "further in");
}

InitNest makeInitNest(const Edit& edit, const BlockNest& nest, const Expr& when,
                      std::string_view loopSuffix) {
  std::vector<For> kept;
  std::vector<For> dropped;
  for (const For& loop : nest.loops) {
    (nest.feedsSpatial(loop) || uses(nest.block.init, loop.var) ? kept : dropped).push_back(loop);
  }
  VarMap<Expr> values = firstIteration(dropped);
  Expr whenFirst = substitute(when, values);
  Expr inRange;
  for (For& loop : kept) {
    Range range{substitute(loop.min, values), substitute(loop.extent, values)};
    if (!range.min.same(loop.min) || !range.extent.same(loop.extent))
      inRange = both(inRange, contains(range, loop.var));
    loop.min = range.min;
    loop.extent = range.extent;
  }
  if (Answer answer = nest.facts().assuming(when).prove(both(whenFirst, inRange)); !answer) {
    throw error("init-cannot-move",
                "the init of block `{}` does not run in the first iteration of its reduction",
                nest.block.name)
        .at(edit.locate(nest.block.init),
            answer.refuted() ? "it runs at " + answer.witness.describe(variablesOf(domainOf(nest.loops)))
                             : "")
        .help("bind each reduce iterator so that it starts at the first value of its domain");
  }

  Block init = initBlockOf(nest.block);
  // A reduction over nothing runs no init.
  Expr runs = init.reads.empty() ? allRunIfItShows(edit.function, nest.block, dropped) : allRun(dropped);
  init.predicate = unprovedPart(within(nest.outside, domainOf(kept)), both(whenFirst, runs));
  VarMap<Expr> renames;
  for (For& loop : kept) {
    Var renamed(loop.var.name() + std::string(loopSuffix), loop.var.type());
    renames[loop.var] = renamed;
    loop.var = renamed;
    loop.annotations = {};
  }
  Stmt stmt = cloneFresh(substitute(substitute(wrapInLoops(kept, std::move(init)), values), renames));
  return {stmt, kept.empty() ? stmt.id() : childBlocks(stmt).front().id()};
}

Block withoutInit(Block block) {
  block.init = {};
  std::vector<Region> reads;
  for (const Region& written : block.writes) {
    auto isSameBuffer = [&](const Region& read) { return read.buffer == written.buffer; };
    if (llvm::none_of(block.reads, isSameBuffer)) reads.push_back(written);
  }
  block.reads.insert(block.reads.begin(), reads.begin(), reads.end());
  return block;
}

}  // namespace tirc
