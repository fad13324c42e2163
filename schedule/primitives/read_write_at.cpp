#include "tirc/schedule/primitives/read_write_at.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/buffer_scope.h"

namespace tirc {
namespace {

/// The path to the body of a loop, which must be between the home and the block.
Path bodyOf(const Edit& edit, const BufferScope& scope, const LoopRef& loop) {
  Path path = edit.pathTo(loop);
  if (path.size() < scope.home().size() || path.size() >= scope.path().size() ||
      !scope.path()[path.size() - 1].same(path.back())) {
    throw error("loop-not-around-block", "loop `{}` is not one of the loops of block `{}`",
                path.back().to<For>().var.name(), scope.path().back().to<Block>().name)
        .at(edit.locate(path.back()));
  }
  path.push_back(path.back().to<For>().body);
  return path;
}

/// One block that holds the loops over a box, with an iterator for each outer loop that the box moves with.
std::optional<Copy> tileCopy(const Function& function, const Staging& staging, const std::vector<Range>& box,
                             size_t position, const std::string& name, const Accesses* writes = nullptr) {
  std::vector<For> loops;
  std::vector<Expr> indices;
  for (auto [axis, range] : llvm::enumerate(box)) {
    loops.push_back(
        loopOver(Var(fmt::format("ax{}", axis), range.extent.type()), range.extent, {}).to<For>());
    indices.push_back(range.min + loops.back().var);
  }
  std::optional<Expr> guard =
      copyGuard(within(factsAt(function, staging.host), domainOf(loops)), staging.buffer, indices, writes);
  if (!guard) return std::nullopt;
  Block block{.name = name, .body = wrapInLoops(loops, guardedBy(*guard, selfCopy(staging.buffer, indices)))};
  block.annotations.set("auto_copy", {true});
  VarMap<Expr> iterators;
  std::vector<Expr> moving = indices;
  for (const For& loop : loops) moving.push_back(loop.extent);
  moving.push_back(*guard);
  for (const Expr& expr : moving) {
    for (const Var& var : variablesOf(expr)) {
      for (const Stmt& outer : loopsAbove(staging.host)) {
        if (outer.to<For>().var != var || iterators.contains(var)) continue;
        Var iter(fmt::format("v{}", block.iters.size()), var.type());
        block.iters.push_back({iter, IterKind::Spatial, outer.to<For>().range(), var});
        iterators[var] = iter;
      }
    }
  }
  block.body = substitute(block.body, iterators);
  return Copy{block, block.id, substitute(indices, iterators), position};
}

/// The loops above the host whose threads share a scope.
Domain sharingThreads(const Path& host, std::string_view scope) {
  Domain threads;
  for (const Stmt& stmt : loopsAbove(host)) {
    if (sharesMemoryAcross(stmt.to<For>(), scope))
      threads.push_back({stmt.to<For>().var, stmt.to<For>().range()});
  }
  return threads;
}

/// Gives the staging a copy out of what all the sharing threads write, if they are the loops just above the
/// host and nothing else there uses the buffer. The last thread's copy then acts as one that follows them
/// all.
bool planSharedCopyOut(const Function& function, Staging& staging, size_t position) {
  Staging afterThreads = staging;
  Path& nest = afterThreads.host;
  while (nest.size() > staging.home.size() && nest[nest.size() - 2].as<For>() &&
         sharesMemoryAcross(nest[nest.size() - 2].to<For>(), staging.cache->scope)) {
    nest.pop_back();
  }
  Accesses accesses = userAccesses(function, afterThreads);
  if (nest.size() == staging.host.size() ||
      accesses.size() != stagedAccesses(function, nest.back(), staging.buffer).size()) {
    return false;
  }
  std::vector<Range> box = boxAround(function, nest, staging.buffer, onlyWrites(accesses));
  afterThreads.out = tileCopy(function, afterThreads, box, 1, staging.cache->name);
  if (findStagingHazard(function, afterThreads)) return false;
  staging.out = afterThreads.out;
  staging.out->position = position;
  return true;
}

}  // namespace

BlockRef ReadAt::apply(Edit& edit) const {
  requireStorageScope(scope);
  BufferScope blocks(edit, block, buffer.buffer);
  blocks.requireReadOnly(blocks.self());
  Path host = bodyOf(edit, blocks, loop);
  // The users are the readers beneath the loop that no writer separates from the block.
  auto isUser = [&](size_t member) {
    return !blocks.members()[member].writes && blocks.positionIn(host, member);
  };
  size_t first = blocks.self();
  while (first > 0 && isUser(first - 1)) --first;
  std::vector<size_t> users;
  for (; first < blocks.members().size() && isUser(first); ++first) users.push_back(first);

  const Function& function = edit.function;
  Staging staging = blocks.stage(host, users, scope);
  std::vector<Range> box =
      boxAround(function, host, staging.buffer, userAccesses(function, staging), sharingThreads(host, scope));
  staging.in = tileCopy(function, staging, box, *blocks.positionIn(host, users.front()), staging.cache->name);
  staging.inHoldsReads = true;
  if (std::optional<Conflict> hazard = findStagingHazard(function, staging)) {
    throw stagingRefusal(function, staging, *hazard, "choose a loop further in");
  }
  applyStaging(edit, staging);
  return BlockRef(staging.in->block);
}

BlockRef WriteAt::apply(Edit& edit) const {
  requireStorageScope(scope);
  BufferScope blocks(edit, block, buffer.buffer);
  Path host = bodyOf(edit, blocks, loop);
  // The users are all the blocks that use the buffer, up to the last statement of the loop that writes it.
  size_t end = 0;
  for (auto [index, member] : llvm::enumerate(blocks.members())) {
    std::optional<size_t> position = blocks.positionIn(host, index);
    if (position && (member.writes || index == blocks.self())) end = *position + 1;
  }
  std::vector<size_t> users;
  for (size_t index = 0; index < blocks.members().size(); ++index) {
    if (blocks.positionIn(host, index).value_or(end) < end) users.push_back(index);
  }

  const Function& function = edit.function;
  Staging staging = blocks.stage(host, users, scope);
  const std::string& name = staging.cache->name;
  if (!planSharedCopyOut(function, staging, end)) {
    Accesses touched = userAccesses(function, staging);
    std::vector<Range> box = boxAround(function, host, staging.buffer, onlyWrites(touched));
    auto copyOut = [&](const Accesses* writes) {
      return tileCopy(function, staging, box, end, name, writes);
    };
    if (planCopyOut(function, staging, copyOut)) {
      staging.in = tileCopy(function, staging, boxAround(function, host, staging.buffer, touched),
                            *blocks.positionIn(host, users.front()), name + "_in");
      staging.inHoldsReads = true;
      if (std::optional<Conflict> hazard = findStagingHazard(function, staging)) {
        throw stagingRefusal(function, staging, *hazard, "choose a loop further in");
      }
    }
  }
  applyStaging(edit, staging);
  return BlockRef(staging.out->block);
}

}  // namespace tirc
