#include "tirc/schedule/primitives/cache.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/buffer_scope.h"

namespace tirc {
namespace {

using Box = std::vector<Range>;

/// Sizes the cache to the box and indexes it from 0, if one copy fills it for its whole life.
void shrinkCache(const Function& function, Staging& staging, const Box& box) {
  Facts facts = factsAt(function, staging.host);
  auto isSize = [&](const Range& range) { return static_cast<bool>(facts.prove(ge(range.extent, 0))); };
  if (staging.host.size() != staging.home.size() || staging.keepsStrides || !llvm::all_of(box, isSize))
    return;
  BufferNode fields = *staging.cache;
  for (auto [size, range] : llvm::zip_equal(fields.shape, box)) {
    size = range.extent;
    staging.origin.push_back(range.min);
  }
  staging.cache = Buffer(std::move(fields));
}

std::optional<Copy> boxCopy(const Function& function, const Staging& staging, const Box& box, size_t position,
                            const std::string& name, const Accesses* writes = nullptr) {
  bool isShrunk = !staging.origin.empty();
  Block block{.name = name};
  Copy copy{.block = block.id, .position = position};
  std::vector<For> loops;
  std::vector<Expr> elements;
  std::vector<Expr> indices;
  for (auto [axis, range] : llvm::enumerate(box)) {
    DType type = range.extent.type();
    loops.push_back(loopOver(Var(fmt::format("ax{}", axis), type), range.extent, {}).to<For>());
    elements.push_back(range.min + loops.back().var);
    Var iter(fmt::format("v{}", axis), type);
    block.iters.push_back({iter, IterKind::Spatial, rangeOf(staging.cache->shape[axis]),
                           isShrunk ? loops.back().var : elements.back()});
    indices.push_back(isShrunk ? range.min + iter : iter);
    copy.cacheIndices.push_back(iter);
  }
  std::optional<Expr> guard =
      copyGuard(within(factsAt(function, staging.host), domainOf(loops)), staging.buffer, elements, writes);
  if (!guard) return std::nullopt;
  block.predicate = *guard;
  block.body = selfCopy(staging.buffer, indices);
  copy.nest = wrapInLoops(loops, std::move(block));
  return copy;
}

bool isWhole(const Box& box, const Buffer& buffer) {
  return llvm::all_of(llvm::zip_equal(box, buffer->shape), [](const auto& axis) {
    return std::get<0>(axis).min.is(0) && equal(std::get<0>(axis).extent, std::get<1>(axis));
  });
}

/// A predicate on a block inside this one narrows what it reads, which its own list need not show.
bool hasGuardedChild(const Stmt& block) {
  return llvm::any_of(childBlocks(block), [](const Stmt& child) {
    return child.to<Block>().predicate || hasGuardedChild(child);
  });
}

/// The readers that see the same contents as the step's block: those between two writers.
std::vector<size_t> readersBeside(const BufferScope& scope) {
  const auto& members = scope.members();
  size_t first = scope.self();
  if (members[first].writes) {
    // A sole writer keeps using the buffer, and the blocks after it get the copy.
    if (llvm::count_if(members, [](const auto& member) { return member.writes; }) > 1)
      scope.requireReadOnly(first);
    ++first;
  }
  while (first > 0 && !members[first - 1].writes) --first;
  std::vector<size_t> readers;
  for (; first < members.size() && !members[first].writes; ++first) readers.push_back(first);
  return readers;
}

/// A copy in at `site` of what the statements before it write there, or else of what the scope reads. With
/// `fitReads`, it is of what the users really read instead, and of those writes.
Staging stageRead(const Function& function, const BufferScope& scope, const Site& site,
                  const std::vector<size_t>& users, std::string_view storage, bool fitReads) {
  Staging staging = scope.stage(site.host, users, storage);
  const Buffer& buffer = staging.buffer;
  std::vector<Stmt> before = statementsOf(site.host.back());
  before.resize(site.position);
  Accesses held = onlyWrites(stagedAccesses(function, sequence(before), buffer));
  if (fitReads) llvm::append_range(held, userAccesses(function, staging));
  Box box = boxAround(function, site.host, buffer, held);
  const Region* declared = findRegion(scopeOf(scope.path()).back().to<Block>().reads, buffer);
  auto isStatic = [](const Range& range) { return !readsMemory(range.min) && !readsMemory(range.extent); };
  if (held.empty() && declared && llvm::all_of(declared->ranges, isStatic)) {
    for (auto [range, listed] : llvm::zip_equal(box, declared->ranges)) {
      range = {cast(range.extent.type(), listed.min), cast(range.extent.type(), listed.extent)};
    }
  }
  shrinkCache(function, staging, box);
  staging.in = boxCopy(function, staging, box, site.position, staging.cache->name);
  staging.inHoldsReads = fitReads || isWhole(box, buffer);
  staging.inHoldsWrites = true;
  return staging;
}

/// Copies in all that the users touch, and out a box around what they write.
void stageInPlace(const Function& function, Staging& staging, size_t inPosition, size_t outPosition,
                  const std::string& inName) {
  Accesses touched = userAccesses(function, staging);
  auto copyOf = [&](const Accesses& accesses, size_t position, const std::string& name) {
    return boxCopy(function, staging, boxAround(function, staging.host, staging.buffer, accesses), position,
                   name);
  };
  staging.in = copyOf(touched, inPosition, inName);
  staging.out = copyOf(onlyWrites(touched), outPosition, staging.cache->name);
  staging.inHoldsReads = true;
}

/// Returns the hazard that remains when the copy out is at `site`.
std::optional<Conflict> stageWrite(const Function& function, const BufferScope& scope, const Site& site,
                                   const std::vector<size_t>& users, std::string_view storage,
                                   Staging& staging) {
  staging = scope.stage(site.host, users, storage);
  Box box = boxAround(function, site.host, staging.buffer, onlyWrites(userAccesses(function, staging)));
  shrinkCache(function, staging, box);
  std::optional<Conflict> hazard = planCopyOut(function, staging, [&](const Accesses* writes) {
    return boxCopy(function, staging, box, site.position, staging.cache->name, writes);
  });
  if (!hazard) return std::nullopt;
  staging = scope.stage(site.host, users, storage);
  stageInPlace(function, staging, *scope.positionIn(site.host, users.front()), site.position,
               staging.cache->name + "_in");
  return findStagingHazard(function, staging);
}

}  // namespace

BlockRef CacheRead::apply(Edit& edit) const {
  requireStorageScope(scope);
  BufferScope blocks(edit, block, buffer.buffer);
  blocks.requireOneProducer();
  std::vector<size_t> users = consumers.empty() ? readersBeside(blocks) : blocks.findConsumers(consumers);
  const Function& function = edit.function;
  Site site = users.empty() ? blocks.end() : blocks.siteForReading(users.front());
  Staging staging = stageRead(function, blocks, site, users, scope, hasGuardedChild(blocks.path().back()));
  std::optional<Conflict> hazard = findStagingHazard(function, staging);
  if (hazard) {
    // The buffer changes while it is being read, or more is read than was written: copy closer to the
    // readers.
    for (const Site& closer : blocks.sitesBefore(users.front())) {
      if (closer.host.size() < site.host.size()) continue;
      if (consumers.empty()) {
        std::erase_if(users, [&](size_t user) {
          return user > blocks.self() && !blocks.positionIn(closer.host, user);
        });
      }
      Staging other = stageRead(function, blocks, closer, users, scope, true);
      if (findStagingHazard(function, other)) continue;
      staging = other;
      hazard.reset();
      break;
    }
  }
  if (hazard) throw stagingRefusal(function, staging, *hazard, "name fewer readers in `consumer_blocks`");
  applyStaging(edit, staging);
  return BlockRef(staging.in->block);
}

BlockRef CacheWrite::apply(Edit& edit) const {
  requireStorageScope(scope);
  BufferScope blocks(edit, block, buffer.buffer);
  blocks.requireOneProducer();
  std::vector<BlockRef> readers = consumers;
  std::erase_if(readers, [&](const BlockRef& reader) { return reader.id == block.id; });
  std::vector<size_t> users = blocks.findConsumers(readers);
  users.push_back(blocks.self());
  // An update takes the blocks that start its accumulator along, such as the init of a decomposed reduction.
  for (size_t last = blocks.self(); last > 0 && blocks.members()[last - 1].writes; --last) {
    const BufferScope::Member& member = blocks.members()[last];
    if (!member.reads || member.block.to<Block>().init || blocks.members()[last - 1].usesOuterView) break;
    users.push_back(last - 1);
  }
  llvm::sort(users);

  std::vector<Site> sites = blocks.sitesBefore(blocks.self());
  for (Site& site : sites) ++site.position;
  sites.insert(sites.begin(), blocks.siteForWriting(users));
  std::optional<Conflict> firstHazard;
  Staging staging = blocks.stage(blocks.home(), users, scope);
  for (const Site& site : sites) {
    std::erase_if(users, [&](size_t user) {
      return blocks.members()[user].writes && !blocks.positionIn(site.host, user);
    });
    if (site.host.size() < sites.front().host.size() || !blocks.positionIn(site.host, users.front()))
      continue;
    std::optional<Conflict> hazard = stageWrite(edit.function, blocks, site, users, scope, staging);
    if (!hazard) {
      applyStaging(edit, staging);
      return BlockRef(staging.out->block);
    }
    if (!firstHazard) firstHazard = hazard;
  }
  if (!firstHazard) {
    throw error("stale-cache", "a consumer comes before block `{}`, which fills the cache",
                blocks.path().back().to<Block>().name)
        .at(edit.locate(blocks.members()[users.front()].block), "the consumer");
  }
  throw stagingRefusal(edit.function, staging, *firstHazard, "name fewer readers in `consumer_blocks`");
}

std::vector<BlockRef> CacheInplace::apply(Edit& edit) const {
  requireStorageScope(scope);
  BufferScope blocks(edit, block, buffer.buffer);
  const Block& self = blocks.path().back().to<Block>();
  if (!findRegion(self.writes, buffer.buffer) && !blocks.members()[blocks.self()].writes) {
    throw error("not-in-place", "block `{}` does not write `{}`", self.name, buffer.buffer->name)
        .at(edit.locate(blocks.path().back()))
        .help("use `cache_read` for a buffer that is only read");
  }
  // The copies go around the loops that feed the block's iterators, as far out as nothing else runs in them.
  Path host = blocks.path();
  while (!self.iters.empty() && host.size() > blocks.home().size() && host[host.size() - 2].as<For>())
    host.pop_back();
  Staging staging = blocks.stage(host, {blocks.self()}, scope);
  stageInPlace(edit.function, staging, 0, 1, staging.cache->name);
  if (std::optional<Conflict> hazard = findStagingHazard(edit.function, staging)) {
    throw stagingRefusal(edit.function, staging, *hazard, "");
  }
  applyStaging(edit, staging);
  return {BlockRef(staging.in->block), BlockRef(staging.out->block)};
}

}  // namespace tirc
