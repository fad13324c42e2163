// Producers and consumers follow the declared read and write lists, as TVM's do, because a saved trace relies
// on their number and order. No legality rests on them.

#include "tirc/schedule/primitives/queries.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "tirc/schedule/arguments.h"
#include "tirc/schedule/edit.h"

namespace tirc {
namespace {

bool lists(const std::vector<Region>& regions, const Buffer& buffer) {
  return std::ranges::count(regions, buffer, &Region::buffer) > 0;
}

std::vector<BlockRef> handlesOf(const std::vector<Stmt>& blocks) {
  std::vector<BlockRef> handles;
  for (const Stmt& block : blocks) handles.emplace_back(block.id());
  return handles;
}

/// The blocks of a scope that may list a buffer of the path's last block, and its position among them.
std::pair<std::vector<Stmt>, size_t> siblingsOf(const Path& path) {
  const Block& block = path.back().to<Block>();
  std::vector<Buffer> buffers;
  for (const Region& region : llvm::concat<const Region>(block.reads, block.writes))
    buffers.push_back(region.buffer);
  std::vector<Stmt> blocks = childBlocks(scopeOf(path).back(), [&](const Stmt& stmt) {
    return stmt.mayHold(block.id) || mayMentionAny(stmt, buffers);
  });
  size_t position = std::ranges::find(blocks, path.back().id(), &Stmt::id) - blocks.begin();
  return {std::move(blocks), position};
}

}  // namespace

std::vector<Stmt> blocksNamed(const Function& function, const std::string& name) {
  std::vector<Stmt> found;
  auto enters = [key = Filter(name)](const Stmt& stmt) { return stmt.summary().names.mayHold(key); };
  walk(function.body, enters, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>(); block && block->name == name) found.push_back(stmt);
  });
  return found;
}

BlockRef findBlock(const Function& function, const std::string& name) {
  std::vector<Stmt> found = blocksNamed(function, name);
  // Blocks that share a name are reached through their parent, so the root must always have its own.
  if (found.size() == 1 || (!found.empty() && found.front().same(function.body)))
    return BlockRef(found.front().id());
  if (!found.empty()) {
    throw error("ambiguous-block", "{} blocks are called `{}`", found.size(), name)
        .at(function.locate(found[0].span()), "one is here")
        .at(function.locate(found[1].span()), "another is here")
        .help("use the handle that the step which made it returned, or pick it from `get_child_blocks`");
  }
  std::vector<std::string> names;
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>()) names.push_back(block->name);
  });
  throw error("unknown-block", "`{}` has no block called `{}`", function.name, name)
      .note(names.empty() ? "it has no blocks at all" : "its blocks are " + listNames(names))
      .help(suggestName(name, names));
}

std::vector<Stmt> consumersOf(const Path& path) {
  auto [blocks, position] = siblingsOf(path);
  std::vector<Stmt> consumers;
  for (size_t index = position + 1; index < blocks.size(); ++index) {
    const Block& later = blocks[index].to<Block>();
    auto touches = [&](const Region& r) {
      return lists(later.reads, r.buffer) || lists(later.writes, r.buffer);
    };
    if (std::ranges::any_of(path.back().to<Block>().writes, touches)) consumers.push_back(blocks[index]);
  }
  return consumers;
}

BlockRef GetBlock::apply(Edit& edit) const { return findBlock(edit.function, name); }

std::vector<LoopRef> GetLoops::apply(Edit& edit) const {
  std::vector<LoopRef> loops;
  for (const Stmt& loop : loopsAbove(edit.pathTo(block))) loops.push_back({loop.id()});
  return loops;
}

std::vector<BlockRef> GetChildBlocks::apply(Edit& edit) const {
  Stmt stmt = edit.pathTo(parent).back();
  Stmt body = stmt.as<Block>() ? stmt.to<Block>().body : stmt.to<For>().body;
  return handlesOf(body.as<Block>() ? std::vector{body} : childBlocks(body));
}

std::vector<BlockRef> GetProducers::apply(Edit& edit) const {
  auto [blocks, position] = siblingsOf(edit.pathTo(block));
  const Block& consumer = blocks[position].to<Block>();
  std::vector<Stmt> producers;
  for (const auto* regions : {&consumer.reads, &consumer.writes}) {
    for (const Region& region : *regions) {
      for (size_t index = 0; index < position; ++index) {
        if (lists(blocks[index].to<Block>().writes, region.buffer) &&
            std::ranges::count(producers, blocks[index].id(), &Stmt::id) == 0) {
          producers.push_back(blocks[index]);
        }
      }
    }
  }
  return handlesOf(producers);
}

std::vector<BlockRef> GetConsumers::apply(Edit& edit) const {
  return handlesOf(consumersOf(edit.pathTo(block)));
}

std::vector<BlockRef> GetOutputBlocks::apply(Edit& edit) const {
  Stmt scopeBlock = edit.pathTo(scope).back();
  auto isScratch = [&](const Region& region) {
    return std::ranges::count(scopeBlock.to<Block>().allocations, region.buffer) > 0;
  };
  std::vector<Stmt> blocks = childBlocks(scopeBlock);
  std::erase_if(blocks,
                [&](const Stmt& child) { return std::ranges::all_of(child.to<Block>().writes, isScratch); });
  return handlesOf(blocks);
}

}  // namespace tirc
