#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/text/reader.h"

namespace tirc::python {
namespace {

/// `T.block(name)`, or `T.init()` if there is no name.
class BlockHeader : public Header {
 public:
  explicit BlockHeader(std::optional<std::string> name) : name(std::move(name)) {}
  std::string describe() const override {
    return name ? "a block without `with`" : "`T.init()` without `with`";
  }

  std::optional<std::string> name;
};

Error repeated(std::string_view name) {
  return error("declared-twice", "a block may have only one `T.{}`", name);
}

}  // namespace

Value Reader::blockHeader(std::string_view name, const Call& call) {
  if (name == "init") {
    call.bind("T.init", {}, 0);
    return makeObject<BlockHeader>(std::nullopt);
  }
  const Argument* given = call.bind(name == "block" ? "T.block" : "T.sblock", {"name", "no_realize"}, 0)[0];
  return makeObject<BlockHeader>(given ? given->value.toString() : "");
}

bool Reader::readBlockPart(const Value& context, const Node& statement) {
  const auto* header = context.object<BlockHeader>();
  if (!header) return false;
  if (header->name) {
    readBlock(*header->name, statement);
    return true;
  }
  if (blockFor("init").block.init) throw repeated("init");
  Stmt init = readSuite(statement[2]);
  // The init runs before the body, so it cannot see the body's bindings.
  size_t first = draft_->blocks.back().firstPending;
  if (draft_->pending.size() > first)
    init = rewriteExprs(init,
                        [&](const Expr& expr) { return expr.as<VarNode>() ? hoisted(expr, first) : expr; });
  draft_->blocks.back().block.init = std::move(init);
  return true;
}

void Reader::readBlock(std::string name, const Node& statement) {
  draft_->blocks.push_back({.block = {.name = std::move(name), .span = statement[0].span},
                            .suiteDepth = draft_->suiteDepth + 1,
                            .firstPending = draft_->pending.size()});
  Stmt body = readSuite(statement[2]);
  OpenBlock done = std::move(draft_->blocks.back());
  draft_->blocks.pop_back();
  Block& block = done.block;
  block.body = std::move(body);
  bool isTop = draft_->blocks.size() == 1 && block.iters.empty();
  if (isTop) draft_->lastTopBlock = block;
  if ((!done.hasReads || !done.hasWrites) && !(isTop && block.name == "root")) {
    BlockRegions inferred = inferRegions(block);
    if (!done.hasReads) block.reads = std::move(inferred.reads);
    if (!done.hasWrites) block.writes = std::move(inferred.writes);
  }
  emit(std::move(block));
}

Reader::OpenBlock& Reader::blockFor(std::string_view name) {
  OpenBlock& innermost = draft_->blocks.back();
  bool rootTakesIt = name == "reads" || name == "writes" || name.ends_with("_attr");
  if (innermost.suiteDepth != draft_->suiteDepth || (draft_->blocks.size() == 1 && !rootTakesIt)) {
    throw misplaced(name, "directly inside a block");
  }
  return innermost;
}

/// A block's header stands outside the bindings of its body, so their values take their place.
Expr Reader::hoisted(const Expr& expr, size_t firstPending) const {
  Expr result = expr;
  for (size_t index = draft_->pending.size(); result && !result.constant() && index > firstPending; --index) {
    const auto* let = draft_->pending[index - 1].stmt.as<Let>();
    if (!let || !draft_->pending[index - 1].isOpen || !uses(result, let->var)) continue;
    result = substitute(result, let->var, let->value);
    checkSize(result);
  }
  return result;
}

Region Reader::hoisted(Region region) const {
  size_t first = draft_->blocks.back().firstPending;
  if (draft_->pending.size() == first) return region;
  for (Range& range : region.ranges) range = {hoisted(range.min, first), hoisted(range.extent, first)};
  return region;
}

Value Reader::addIterator(std::string name, IterKind kind, const Range& domain, const Expr& binding,
                          DType type) {
  OpenBlock& owner = draft_->blocks.back();
  auto typed = [&](const Expr& expr) { return convert({hoisted(expr, owner.firstPending)}, type); };
  BlockIter iter{Var(std::move(name), type), kind, {typed(domain.min), typed(domain.extent)}, typed(binding)};
  // One iterator may be bound in terms of an earlier one.
  for (const BlockIter& earlier : owner.block.iters) {
    if (uses(iter.binding, earlier.var))
      iter.binding = substitute(iter.binding, earlier.var, earlier.binding);
  }
  checkSize(iter.binding);
  spend(static_cast<int64_t>(owner.block.iters.size() / 8));
  draft_->ranges.emplace(iter.var, iter.domain);
  return {Expr(owner.block.iters.emplace_back(std::move(iter)).var)};
}

Value Reader::axis(std::string_view name, const Call& call) {
  blockFor(name);
  auto given = call.bind("T.axis", {"dom", "binding", "dtype"}, 2);
  const Sequence* bounds = given[0]->value.sequence();
  Range domain = bounds && bounds->items.size() == 2 ? rangeBetween(bounds->items[0], bounds->items[1])
                                                     : rangeBetween({int64_t{0}}, given[0]->value);
  Expr binding = toIndex(given[1]->value);
  bool isWide = domain.extent.type().bits > 32 || binding.type().bits > 32;
  IterKind kind = name == "axis.scan"                         ? IterKind::Scan
                  : name == "axis.opaque"                     ? IterKind::Opaque
                  : name == "axis.reduce" || name == "axis.R" ? IterKind::Reduce
                                                              : IterKind::Spatial;
  return addIterator(nameFor(call, "v"), kind, domain, binding,
                     given[2] ? given[2]->value.toType()
                     : isWide ? kInt64
                              : kInt32);
}

Value Reader::remap(std::string_view name, const Call& call) {
  blockFor(name);
  auto given = call.bind("T.axis.remap", {"kinds", "bindings", "dtype"}, 2);
  const std::string& kinds = given[0]->value.toString();
  std::vector<Expr> loops = toIndices(given[1]->value);
  if (kinds.size() != loops.size()) {
    throw error("bad-argument", "\"{}\" has {} letters, but there are {} loop variables", kinds, kinds.size(),
                loops.size());
  }
  if (kinds.find_first_not_of("SR") != std::string::npos) {
    throw error("bad-argument", "each letter must be S, for spatial, or R, for reduce")
        .at(locate(given[0]->span));
  }
  std::vector<Value> iterators;
  for (size_t index = 0; index < loops.size(); ++index) {
    auto known =
        loops[index].as<VarNode>() ? draft_->ranges.find(Var::from(loops[index])) : draft_->ranges.end();
    if (known == draft_->ranges.end()) {
      throw error("bad-argument", "`T.axis.remap` takes loop variables, and `{}` is not one",
                  toText(loops[index]))
          .at(locate(given[1]->span))
          .help("write `T.axis.spatial(extent, value)` or `T.axis.reduce(extent, value)`");
    }
    iterators.push_back(addIterator(nameFor(call, "v", index),
                                    kinds[index] == 'S' ? IterKind::Spatial : IterKind::Reduce,
                                    Range(known->second), loops[index], loops[index].type()));
  }
  bool isUnpacked = !hints_.empty() && hints_.back().target->kind != Syntax::Name &&
                    hints_.back().call.begin == call.location.span.begin;
  return iterators.size() == 1 && !isUnpacked ? iterators.front() : makeList(std::move(iterators));
}

Value Reader::predicate(std::string_view name, const Call& call) {
  OpenBlock& owner = blockFor(name);
  if (owner.block.predicate) throw repeated(name);
  Expr condition = hoisted(toCondition(call.bind("T.where", {"predicate"}, 1)[0]->value), owner.firstPending);
  for (const BlockIter& iter : owner.block.iters) {
    if (uses(condition, iter.var)) condition = substitute(condition, iter.var, iter.binding);
  }
  checkSize(condition);
  if (!condition.is(1)) owner.block.predicate = std::move(condition);
  return {};
}

Value Reader::regions(std::string_view name, const Call& call) {
  OpenBlock& owner = blockFor(name);
  bool isReads = name == "reads";
  if (std::exchange(isReads ? owner.hasReads : owner.hasWrites, true)) throw repeated(name);
  std::vector<Region>& list = isReads ? owner.block.reads : owner.block.writes;
  for (const Argument& argument : call.arguments) {
    if (!argument.value.sequence()) {
      list.push_back(hoisted(toRegion(argument.value)));
      continue;
    }
    for (const Value& item : itemsOf(argument.value)) list.push_back(hoisted(toRegion(item)));
  }
  return {};
}

Value Reader::blockAttributes(std::string_view name, const Call& call) {
  OpenBlock& owner = blockFor(name);
  Annotations given = toAnnotations(call.bind(fmt::format("T.{}", name), {"attrs"}, 1)[0]->value);
  for (const auto& [key, value] : given.entries()) owner.block.annotations.set(key, value);
  return {};
}

}  // namespace tirc::python
