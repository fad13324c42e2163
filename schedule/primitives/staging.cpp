#include "tirc/schedule/primitives/staging.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// Replaces the addresses that blocks hand to calls with sweeps over the regions that they declare.
Stmt spellOutCalls(const Stmt& stmt, const Buffer& buffer) {
  if (!findAddressUse(stmt, buffer)) return stmt;
  return rewrite(stmt, mayMention(buffer), [&](const Stmt& inner) -> Stmt {
    const auto* block = inner.as<Block>();
    if (!block || (!findRegion(block->reads, buffer) && !findRegion(block->writes, buffer))) return inner;
    Block copy = *block;
    copy.body = rewriteExprs(block->body, [](const Expr& node) {
      bool isAddress = node.as<BufferData>() || node.op() == Op::AddressOf || node.op() == Op::AccessPtr;
      return isAddress ? call(Op::Undef, kHandle, {}) : node;
    });
    if (!findAddressUse(inner, buffer) || findAddressUse(copy, buffer)) return inner;
    std::vector<Stmt> body;
    for (const Region& region : block->reads) {
      if (region.buffer == buffer) body.push_back(sweep(region, false, block->span));
    }
    body.push_back(copy.body);
    for (const Region& region : block->writes) {
      if (region.buffer == buffer) body.push_back(sweep(region, true, block->span));
    }
    copy.body = sequence(std::move(body));
    return copy;
  });
}

bool isByUser(const Staging& staging, const Access& access) {
  return llvm::any_of(staging.users, [&](NodeId user) { return access.isUnder(user); });
}

/// The host's statements, with `in` and `out` at the positions of the staging's copies.
Stmt withCopies(const Staging& staging, const Stmt& in, const Stmt& out) {
  std::vector<Stmt> stmts = statementsOf(staging.host.back());
  if (staging.out) stmts.insert(stmts.begin() + staging.out->position, out);
  if (staging.in) stmts.insert(stmts.begin() + staging.in->position, in);
  return sequence(std::move(stmts));
}

Path hostWithinHome(const Staging& staging) {
  return {staging.host.begin() + staging.home.size() - 1, staging.host.end()};
}

/// The accesses beneath a staging's home, in a function that has the copies but no cache yet, so that they
/// all use the buffer's indices.
class StagingProof {
 public:
  StagingProof(const Function& function, const Staging& staging)
      : staging_(staging),
        probe_{.params = function.params},
        homeDepth_(loopDepth(staging.home)),
        hostDepth_(loopDepth(staging.host)) {
    Block host{.body = withCopies(staging, staging.in ? staging.in->nest : Stmt(),
                                  staging.out ? staging.out->nest : Stmt())};
    Block home{.body = spellOutCalls(replaceAt(hostWithinHome(staging), host), staging.buffer)};
    hostId_ = host.id;
    probe_.body = replaceAt(staging.home, home);
    NodeId in = staging.in ? staging.in->block : 0;
    NodeId out = staging.out ? staging.out->block : 0;
    for (Access& access :
         collectAccesses(probe_, std::vector{declarationOf(staging.home, staging.buffer).owner})) {
      if (!access.isUnder(home.id)) continue;
      if (in && access.isUnder(in)) {
        inOrder_ = access.order;
        if (access.isWrite) cacheWrites_.push_back(std::move(access));
      } else if (out && access.isUnder(out)) {
        outOrder_ = access.order;
        if (!access.isWrite) cacheReads_.push_back(std::move(access));
      } else if (isByUser(staging, access)) {
        (access.isWrite ? cacheWrites_ : cacheReads_).push_back(std::move(access));
      } else {
        (access.isWrite ? bufferWrites_ : bufferReads_).push_back(std::move(access));
      }
    }
  }

  std::optional<Conflict> findHazard() const {
    for (const Access& read : cacheReads_) {
      if (auto conflict = findStaleCacheRead(read)) return conflict;
    }
    for (const Access& read : bufferReads_) {
      if (auto conflict = findEarlyBufferRead(read)) return conflict;
    }
    return std::nullopt;
  }

 private:
  /// The element is in the cache, and nothing has stored to it in the buffer since it got there.
  std::optional<Conflict> findStaleCacheRead(const Access& read) const {
    bool isHosted = read.isUnder(hostId_);
    size_t depth = isHosted ? hostDepth_ : homeDepth_;
    if (!staging_.inHoldsReads || !isHosted || read.order < inOrder_) {
      std::optional<Conflict> gap = findUncoveredRead(probe_, read, cacheWrites_, depth);
      if (gap && depth > homeDepth_) gap = findUncoveredRead(probe_, read, cacheWrites_, depth = homeDepth_);
      if (gap) return gap;
    }
    for (const Access& write : bufferWrites_) {
      bool isMirrored =
          staging_.inHoldsWrites && write.isUnder(hostId_) && write.order < inOrder_ && inOrder_ < read.order;
      if (isMirrored || sharedDepth(write, read) < depth) continue;
      bool followsCaching = llvm::any_of(cacheWrites_, [&](const Access& cached) {
        return findEarlierOverlap(probe_, cached, write, depth).has_value();
      });
      if (!followsCaching) continue;
      if (auto conflict = findEarlierOverlap(probe_, write, read, depth)) return conflict;
    }
    return std::nullopt;
  }

  /// A load of the buffer itself does not come between a user's store and the copy out.
  std::optional<Conflict> findEarlyBufferRead(const Access& read) const {
    if (!read.isUnder(hostId_) || read.order > outOrder_) return std::nullopt;
    for (const Access& write : cacheWrites_) {
      if (!isByUser(staging_, write)) continue;
      if (auto conflict = findEarlierOverlap(probe_, write, read, hostDepth_)) return conflict;
    }
    return std::nullopt;
  }

  const Staging& staging_;
  Function probe_;
  size_t homeDepth_;
  size_t hostDepth_;
  NodeId hostId_ = 0;
  int inOrder_ = -1;
  int outOrder_ = -1;
  Accesses cacheWrites_;
  Accesses cacheReads_;
  Accesses bufferWrites_;
  Accesses bufferReads_;
};

Stmt directed(const Copy& copy, const Buffer& cache, Side side) {
  return rewrite(copy.nest, [&](const Stmt& stmt) -> Stmt {
    if (const auto* block = stmt.as<Block>()) return withInferredRegions(*block);
    const auto* store = stmt.as<Store>();
    if (!store) return stmt;
    if (side == Side::Read) return Store{cache, copy.cacheIndices, store->value};
    return Store{store->buffer, store->indices, load(cache, copy.cacheIndices)};
  });
}

Stmt useCache(const Staging& staging, const Block& user) {
  auto shifted = [&](size_t axis, const Expr& index) {
    if (staging.origin.empty() || staging.origin[axis].is(0)) return index;
    return Facts().simplify(index - staging.origin[axis]);
  };
  auto indices = [&](const Facts&, std::vector<Expr> old) {
    if (staging.point) return *staging.point;
    for (auto [axis, index] : llvm::enumerate(old)) index = shifted(axis, index);
    return old;
  };
  auto ranges = [&](const Facts&, std::vector<Range> old, const Buffer&) {
    if (staging.point) {
      old.clear();
      llvm::transform(*staging.point, std::back_inserter(old), pointAt);
    }
    for (auto [axis, range] : llvm::enumerate(old)) range.min = shifted(axis, range.min);
    return old;
  };
  // A block's bindings and predicate are evaluated outside it.
  Block result = redirect({}, user, {staging.buffer, staging.cache, indices, ranges}).to<Block>();
  result.iters = user.iters;
  result.predicate = user.predicate;
  return result;
}

/// Bounds of one index over all of `accesses`; null where one of them is unbounded.
Bounds boundsOf(const Facts& facts, const Accesses& accesses, size_t axis, const Domain& alsoOver,
                bool guarded) {
  std::optional<Bounds> all;
  for (const Access& access : accesses) {
    Domain domain = alsoOver;
    llvm::append_range(domain, access.nest.domain());
    Bounds bounds =
        relax(facts, access.indices[axis], domain, guarded ? access.nest.guards : std::vector<Expr>());
    // Whatever a gather's index is, it is inside the buffer.
    if (access.isOpaque && bounds.low && !facts.prove(ge(bounds.low, 0))) bounds.low = {};
    if (access.isOpaque && bounds.high && !facts.prove(lt(bounds.high, access.buffer->shape[axis])))
      bounds.high = {};
    all = all ? unite(facts, *all, bounds) : bounds;
  }
  return all.value_or(Bounds());
}

}  // namespace

Accesses stagedAccesses(const Function& function, const Stmt& stmt, const Buffer& buffer) {
  return accessesWithin(function, spellOutCalls(stmt, buffer), buffer);
}

Accesses userAccesses(const Function& function, const Staging& staging) {
  Accesses accesses = stagedAccesses(function, staging.host.back(), staging.buffer);
  std::erase_if(accesses, [&](const Access& access) { return !isByUser(staging, access); });
  return accesses;
}

std::vector<Range> boxAround(const Function& function, const Path& host, const Buffer& buffer,
                             const Accesses& accesses, const Domain& alsoOver) {
  Facts facts = factsAt(function, host);
  std::vector<Var> outside;
  for (const Stmt& stmt : llvm::drop_end(host)) llvm::append_range(outside, variablesDeclaredBy(stmt));
  std::vector<Var> inside;
  for (const Access& access : accesses) llvm::append_range(inside, variablesOf(access.nest.domain()));
  auto isKnown = [&](const Expr& bound) { return bound && !readsMemory(bound) && !usesAny(bound, inside); };
  auto rangeWithin = [&](const Bounds& bounds, const Expr& size) {
    Expr low = !isKnown(bounds.low) || facts.prove(le(bounds.low, 0)) ? intImm(0) : bounds.low;
    Expr end = !isKnown(bounds.high) || facts.prove(ge(bounds.high, size - 1)) ? size : bounds.high + 1;
    return Range{facts.simplify(cast(size.type(), low)), facts.simplify(cast(size.type(), end - low))};
  };
  std::vector<Range> box;
  for (auto [axis, size] : llvm::enumerate(buffer->shape)) {
    Range range = rangeWithin(boundsOf(facts, accesses, axis, alsoOver, true), size);
    if (usesAny(range.extent, outside)) {
      Bounds tile = boundsOf(facts, accesses, axis, alsoOver, false);
      if (isKnown(tile.low) && isKnown(tile.high)) {
        Expr extent = facts.simplify(cast(kInt64, tile.high) - tile.low + 1);
        if (!usesAny(extent, outside) && !facts.prove(gt(extent, size))) {
          range = {cast(size.type(), tile.low), facts.simplify(cast(size.type(), extent))};
        }
      }
    }
    box.push_back(range);
  }
  return box;
}

std::optional<Expr> copyGuard(const Facts& facts, const Buffer& buffer, const std::vector<Expr>& indices,
                              const Accesses* writes) {
  Expr inside = unprovedPart(facts, insideBuffer(buffer, indices));
  if (!writes) return inside;
  Facts known = facts.assuming(inside);
  Expr written = boolImm(false);
  for (const Access& write : llvm::reverse(*writes)) {
    if (write.isOpaque || !write.nest.alwaysRuns) return std::nullopt;
    std::optional<Expr> reached =
        imageCondition(known, {write.nest.domain(), allOf(write.nest.guards), write.indices}, indices);
    if (!reached) return std::nullopt;
    if (!known.assuming(*reached).prove(written)) written = either(written, *reached);
  }
  return both(inside, unprovedPart(known, written));
}

Stmt selfCopy(const Buffer& buffer, const std::vector<Expr>& indices) {
  return Store{buffer, indices, load(buffer, indices)};
}

std::optional<Conflict> findStagingHazard(const Function& function, const Staging& staging) {
  return StagingProof(function, staging).findHazard();
}

Error stagingRefusal(const Function& function, const Staging& staging, const Conflict& conflict,
                     std::string_view help) {
  return conflict
      .explain(error("stale-cache", "`{}` and its cache `{}` {} differ where one of them is read",
                     staging.buffer->name, staging.cache->name, conflict.certain ? "would" : "might"),
               function)
      .help(std::string(help));
}

std::optional<Conflict> planCopyOut(const Function& function, Staging& staging, CopyMaker makeCopy) {
  staging.out = makeCopy(nullptr);
  std::optional<Conflict> hazard = findStagingHazard(function, staging);
  if (!hazard) return std::nullopt;
  Accesses writes = onlyWrites(userAccesses(function, staging));
  std::optional<Copy> exact = makeCopy(&writes);
  if (!exact) return hazard;
  std::swap(staging.out, exact);
  if (!findStagingHazard(function, staging)) return std::nullopt;
  staging.out = exact;
  return hazard;
}

void applyStaging(Edit& edit, const Staging& staging) {
  Stmt host = withCopies(staging, staging.in ? directed(*staging.in, staging.cache, Side::Read) : Stmt(),
                         staging.out ? directed(*staging.out, staging.cache, Side::Write) : Stmt());
  auto mayHoldUser = [&](const Stmt& stmt) {
    return llvm::any_of(staging.users, [&](NodeId user) { return stmt.mayHold(user); });
  };
  Stmt home = rewrite(replaceAt(hostWithinHome(staging), host), mayHoldUser, [&](const Stmt& stmt) {
    return stmt.as<Block>() && llvm::is_contained(staging.users, stmt.id())
               ? useCache(staging, stmt.to<Block>())
               : stmt;
  });
  if (staging.home[staging.home.size() - 2].as<Block>()) {
    replaceAndAllocate(edit, staging.home, home, {staging.cache});
  } else {
    edit.replace(staging.home, Allocate{{staging.cache}, home});
  }
}

}  // namespace tirc
