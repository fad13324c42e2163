#include "tirc/schedule/primitives/buffer_scope.h"

#include <llvm/ADT/STLExtras.h>

namespace tirc {
namespace {

/// The other names, declared on the path, for the memory of `buffer`.
std::vector<Buffer> aliasesOf(const Path& path, const Buffer& buffer) {
  Buffer owner = declarationOf(path, buffer).owner;
  std::vector<Buffer> names{owner};
  for (const Stmt& stmt : path) {
    if (const auto* alias = stmt.as<DeclBuffer>()) names.push_back(alias->view);
    if (const auto* block = stmt.as<Block>()) {
      for (const MatchBuffer& matched : block->matches) names.push_back(matched.view);
    }
  }
  std::erase_if(
      names, [&](const Buffer& name) { return name == buffer || declarationOf(path, name).owner != owner; });
  return names;
}

/// Whether something depends on where the buffer's elements lie in memory.
bool dependsOnStrides(const Stmt& stmt, const Buffer& buffer) {
  return findAddressUse(stmt, buffer) || llvm::any_of(viewsOf(stmt, buffer), fixesStrides);
}

}  // namespace

BufferScope::BufferScope(const Edit& edit, const BlockRef& block, const Buffer& buffer)
    : edit_(edit), buffer_(buffer), path_(edit.pathTo(block)) {
  size_t scope = scopeOf(path_).size() - 1;
  Path above(path_.begin(), path_.end() - 1);
  home_.assign(path_.begin(), path_.begin() + std::max(scope, declarationOf(above, buffer).position) + 2);

  Accesses accesses = stagedAccesses(edit.function, home_.back(), buffer);
  for (const Buffer& alias : aliasesOf({home_.begin(), home_.end() - 1}, buffer)) {
    Accesses others = accessesWithin(edit.function, home_.back(), alias);
    if (others.empty() || (onlyWrites(others).empty() && onlyWrites(accesses).empty())) continue;
    throw error("opaque-access", "`{}` and `{}` are the same memory, and it is written in this scope",
                buffer->name, alias->name)
        .at(edit.function.locate(others.front().span))
        .help("use one of the two names throughout the scope");
  }
  auto mayBeMember = [&](const Stmt& stmt) {
    auto isInside = [&](const Access& access) { return access.block && stmt.mayHold(access.block.id()); };
    return stmt.mayHold(block.id) || stmt.mayMention(buffer) || llvm::any_of(accesses, isInside);
  };
  for (const Stmt& stmt : childBlocks(Attr{.body = home_.back()}, mayBeMember)) {
    Member member{stmt, findRegion(stmt.to<Block>().reads, buffer) != nullptr};
    size_t count = 0;
    for (const Access& access : accesses) {
      if (!access.isUnder(stmt.id())) continue;
      (access.isWrite ? member.writes : member.reads) = true;
      ++count;
    }
    member.usesOuterView = count > stagedAccesses(edit.function, stmt, buffer).size();
    if (stmt.id() == block.id) self_ = members_.size();
    if (member.reads || member.writes || stmt.id() == block.id) members_.push_back(member);
  }
}

std::vector<size_t> BufferScope::findConsumers(const std::vector<BlockRef>& consumers) const {
  std::vector<size_t> found;
  for (const BlockRef& consumer : consumers) {
    Path path = edit_.pathTo(consumer);
    if (findPath(home_.back(), consumer.id).empty()) {
      throw error("different-scopes", "consumer `{}` is not in the scope of block `{}`",
                  path.back().to<Block>().name, path_.back().to<Block>().name)
          .at(edit_.locate(path.back()));
    }
    for (auto [index, member] : llvm::enumerate(members_)) {
      if (findPath(member.block, consumer.id).empty() || llvm::is_contained(found, index)) continue;
      requireReadOnly(index);
      found.push_back(index);
    }
  }
  llvm::sort(found);
  return found;
}

void BufferScope::requireReadOnly(size_t member) const {
  const Stmt& block = members_[member].block;
  if (!members_[member].writes) return;
  throw error("cache-of-written-buffer", "block `{}` writes `{}`, so it cannot read a copy of it instead",
              block.to<Block>().name, buffer_->name)
      .at(edit_.locate(block))
      .help("cache the block's write, or use `cache_inplace`: both copy the result back");
}

void BufferScope::requireOneProducer() const {
  if (llvm::count_if(members_, [](const Member& member) { return member.writes; }) < 2) return;
  Accesses writes =
      onlyWrites(collectAccesses(edit_.function, std::vector{declarationOf(path_, buffer_).owner}));
  std::vector<Direction> sameRun(loopDepth(home_), Direction::Same);
  for (auto [index, later] : llvm::enumerate(members_)) {
    if (!later.writes || (later.reads && !later.block.to<Block>().init)) continue;
    for (const Member& earlier : llvm::make_range(members_.begin(), members_.begin() + index)) {
      for (const Access& first : writes) {
        for (const Access& second : writes) {
          if (!first.isUnder(earlier.block.id()) || !second.isUnder(later.block.id())) continue;
          std::optional<Conflict> conflict = findOverlap(edit_.function, first, second, sameRun);
          if (!conflict || !conflict->certain) continue;
          throw conflict
              ->explain(
                  error("multiple-producers", "blocks `{}` and `{}` both produce the same elements of `{}`",
                        earlier.block.to<Block>().name, later.block.to<Block>().name, buffer_->name),
                  edit_.function)
              .help("give each block a buffer of its own");
        }
      }
    }
  }
}

std::vector<Site> BufferScope::sitesBefore(size_t member) const {
  std::vector<Site> sites;
  Path host = home_;
  host.pop_back();
  for (const Stmt& stmt : findPath(home_.back(), members_[member].block.id())) {
    host.push_back(stmt);
    if (stmt.as<Seq>() || sites.empty()) sites.push_back({host, *positionIn(host, member)});
  }
  return sites;
}

std::optional<size_t> BufferScope::positionIn(const Path& host, size_t member) const {
  std::vector<Stmt> stmts = statementsOf(host.back());
  for (auto [position, stmt] : llvm::enumerate(stmts)) {
    if (!findPath(stmt, members_[member].block.id()).empty()) return position;
  }
  return std::nullopt;
}

Site BufferScope::before(size_t member, size_t other) const {
  std::vector<Site> sites = sitesBefore(member);
  while (!positionIn(sites.back().host, other)) sites.pop_back();
  return sites.back();
}

Site BufferScope::siteForReading(size_t reader) const {
  for (size_t writer = reader; writer-- > 0;) {
    if (members_[writer].writes) return before(reader, writer);
  }
  return {home_, 0};
}

Site BufferScope::siteForWriting(const std::vector<size_t>& users) const {
  for (size_t next = self_ + 1; next < members_.size(); ++next) {
    if (llvm::is_contained(users, next)) continue;
    Site site = before(next, self_);
    // The two may be the arms of one condition, with no place between them.
    site.position = std::max(site.position, *positionIn(site.host, self_) + 1);
    return site;
  }
  return end();
}

Staging BufferScope::stage(const Path& host, const std::vector<size_t>& users, std::string_view scope) const {
  Staging staging{.buffer = buffer_, .home = home_, .host = host};
  for (size_t user : users) {
    if (members_[user].usesOuterView) {
      if (user != self_) continue;
      throw error("opaque-access", "block `{}` also uses `{}` through a view", path_.back().to<Block>().name,
                  buffer_->name)
          .at(edit_.locate(path_.back()))
          .help("use one of the two names throughout the block");
    }
    staging.users.push_back(members_[user].block.id());
    Stmt use = buffer_->elemOffset && !buffer_->elemOffset.is(0)
                   ? findAddressUse(members_[user].block, buffer_)
                   : Stmt();
    if (use) {
      throw error("opaque-access",
                  "`{}` is used through its address, which counts on an offset that a cache lacks",
                  buffer_->name)
          .at(edit_.locate(use))
          .help("add the cache before `tensorize`");
    }
    staging.keepsStrides = staging.keepsStrides || dependsOnStrides(members_[user].block, buffer_);
  }
  staging.cache = Buffer({.name = fmt::format("{}_{}", buffer_->name, scope),
                          .type = buffer_->type,
                          .shape = buffer_->shape,
                          .strides = staging.keepsStrides ? buffer_->strides : std::vector<Expr>(),
                          .scope = std::string(scope),
                          .axisSeparators = buffer_->axisSeparators});
  return staging;
}

}  // namespace tirc
