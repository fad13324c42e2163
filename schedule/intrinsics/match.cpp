#include "tirc/schedule/intrinsics/match.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

Stmt withAllocations(const std::vector<Buffer>& buffers, Stmt body) {
  return buffers.empty() ? body : Allocate{buffers, std::move(body)};
}

/// The same computation without blocks, attributes, loops of extent 1 and bindings of plain arithmetic.
Stmt essence(const Stmt& stmt) {
  return rewrite(stmt, [](const Stmt& node) -> Stmt {
    if (const auto* attr = node.as<Attr>()) return attr->body;
    if (const auto* let = node.as<Let>(); let && !readsMemory(let->value)) {
      return substitute(let->body, {{let->var, let->value}});
    }
    if (const auto* loop = node.as<For>(); loop && loop->extent.is(1) && !readsMemory(loop->min)) {
      return substitute(loop->body, {{loop->var, loop->min}});
    }
    const auto* block = node.as<Block>();
    if (!block || !block->matches.empty()) return node;
    VarMap<Expr> bindings;
    for (const BlockIter& iter : block->iters) {
      if (readsMemory(iter.binding)) return node;
      bindings[iter.var] = iter.binding;
    }
    Stmt body = sequence({block->init ? guardedBy(initCondition(*block), block->init) : Stmt(), block->body});
    return guardedBy(block->predicate, substitute(withAllocations(block->allocations, body), bindings));
  });
}

std::string firstLine(const Stmt& stmt) {
  std::string text = stmt ? toText(stmt) : "nothing";
  return text.substr(0, text.find('\n'));
}

Expr widened(const Expr& index) { return cast(kInt64.withLanes(index.type().lanes), index); }

/// Walks the program and the description side by side. A copy is a point to backtrack to.
class Matcher {
 public:
  /// Where a buffer of the description lies in one of the program's.
  struct Placement {
    Buffer buffer;
    std::vector<Expr> origin;
  };

  Matcher(Facts facts, const Function& description)
      : facts_(std::move(facts)), free_(symbolicSizes(description)) {
    for (const Param& param : description.params) {
      if (!param.buffer) free_.push_back(param.var);
    }
  }

  bool matches(const Stmt& actual, const Stmt& wanted) {
    if (!actual && !wanted) return true;
    if (actual && actual.span()) where = actual.span();
    bool same =
        actual && wanted && actual.kind() == wanted.kind() &&
        match(actual, [&]<class Node>(const Node& node) { return matchNodes(node, wanted.to<Node>()); });
    return same || differs(firstLine(actual), firstLine(wanted));
  }

  VarMap<Expr> values;
  BufferMap<Placement> placements;
  /// The first difference, and the statement that it is in.
  std::string difference;
  Span where;

 private:
  bool fails(std::string reason) {
    if (difference.empty()) difference = std::move(reason);
    return false;
  }

  bool differs(const std::string& actual, const std::string& wanted) {
    return fails(fmt::format("the block has `{}` where the description has `{}`", actual, wanted));
  }

  bool matchNodes(const Seq& actual, const Seq& wanted) { return matchAll(actual.stmts, wanted.stmts); }

  bool matchNodes(const For& actual, const For& wanted) {
    if (!matchIndices(actual.extent, wanted.extent)) {
      return fails(fmt::format("loop `{}` has {} iterations where the description's has {}",
                               actual.var.name(), toText(actual.extent), toText(wanted.extent)));
    }
    values[wanted.var] = actual.var - actual.min + substitute(wanted.min, values);
    inner_.push_back(actual.var);
    Facts outside = std::exchange(facts_, facts_.with(actual));
    bool same = matches(actual.body, wanted.body);
    facts_ = outside;
    return same;
  }

  bool matchNodes(const Store& actual, const Store& wanted) {
    return matchElements(actual.buffer, actual.indices, wanted.buffer, wanted.indices) &&
           matches(actual.mask, wanted.mask) && matches(actual.value, wanted.value);
  }

  bool matchNodes(const If& actual, const If& wanted) {
    return matches(actual.condition, wanted.condition) && matches(actual.then, wanted.then) &&
           matches(actual.otherwise, wanted.otherwise);
  }

  bool matchNodes(const Let& actual, const Let& wanted) {
    values[wanted.var] = actual.var;
    inner_.push_back(actual.var);
    return matches(actual.value, wanted.value) && matches(actual.body, wanted.body);
  }

  bool matchNodes(const Evaluate& actual, const Evaluate& wanted) {
    return matches(actual.value, wanted.value);
  }

  bool matchNodes(const Allocate& actual, const Allocate& wanted) {
    if (actual.buffers.size() != wanted.buffers.size()) return false;
    for (auto [ours, theirs] : llvm::zip(actual.buffers, wanted.buffers)) {
      placements[theirs] = {ours, std::vector(ours.rank(), intImm(0))};
    }
    return matches(actual.body, wanted.body);
  }

  template <class Node>
  bool matchNodes(const Node& /*actual*/, const Node& /*wanted*/) {
    return false;
  }

  template <class Item>
  bool matchAll(const std::vector<Item>& actual, const std::vector<Item>& wanted) {
    return std::ranges::equal(actual, wanted, [&](const Item& a, const Item& b) { return matches(a, b); });
  }

  bool isUnbound(const Expr& wanted) const {
    return wanted.as<VarNode>() && llvm::is_contained(free_, Var::from(wanted)) &&
           !values.contains(Var::from(wanted));
  }

  bool isInvariant(const Expr& expr) const { return !usesAny(expr, inner_) && !readsMemory(expr); }

  bool matchIndices(const Expr& actual, const Expr& wanted) {
    if (isUnbound(wanted) && isInvariant(actual)) values[Var::from(wanted)] = actual;
    return !readsMemory(actual) && !readsMemory(wanted) && actual.type().lanes == wanted.type().lanes &&
           facts_.provesEqual(widened(actual), widened(substitute(wanted, values)));
  }

  bool matches(const Expr& actual, const Expr& wanted) {
    if (!actual || !wanted) return !actual && !wanted;
    return matchValues(actual, wanted) || differs(toText(actual), toText(wanted));
  }

  bool matchValues(const Expr& actual, const Expr& wanted) {
    if (isUnbound(wanted) && isInvariant(actual)) values[Var::from(wanted)] = actual;
    if (!readsMemory(actual) && !readsMemory(wanted)) {
      Expr value = substitute(wanted, values);
      if (equal(actual, value)) return true;
      if (actual.type().isInteger() && wanted.type().isInteger()) return matchIndices(actual, wanted);
      if (actual.type() == kBool && value.type() == kBool && facts_.assuming(actual).prove(value) &&
          facts_.assuming(value).prove(actual)) {
        return true;
      }
    }
    if (actual.kind() != wanted.kind() || actual.op() != wanted.op()) return false;
    if (const auto* read = actual.as<Load>()) {
      const Load& other = *wanted.as<Load>();
      return matchElements(read->buffer, read->indices(), other.buffer, other.indices()) &&
             matches(read->mask(), other.mask());
    }
    const auto* ours = actual.as<Call>();
    const auto* theirs = wanted.as<Call>();
    if (!ours || actual.type() != wanted.type() || ours->name != theirs->name ||
        ours->selection != theirs->selection) {
      return false;
    }
    if (actual.op() != Op::Add && actual.op() != Op::Mul)
      return matchAll(actual.operands(), wanted.operands());
    Matcher swapped = *this;
    if (matchAll(actual.operands(), wanted.operands())) return true;
    if (!swapped.matches(actual[1], wanted[0]) || !swapped.matches(actual[0], wanted[1])) return false;
    *this = std::move(swapped);
    return true;
  }

  bool matchElements(const Buffer& actual, const std::vector<Expr>& indices, const Buffer& wanted,
                     const std::vector<Expr>& wantedIndices) {
    auto describe = [](const Buffer& buffer) {
      return fmt::format("`{}`, {} of rank {} in scope \"{}\"", buffer->name, buffer->type.name(),
                         buffer.rank(), buffer->scope);
    };
    if (actual->type != wanted->type || actual->scope != wanted->scope || actual.rank() < wanted.rank()) {
      return fails(
          fmt::format("the block has {}, where the description has {}", describe(actual), describe(wanted)));
    }
    size_t leading = actual.rank() - wanted.rank();
    Placement found{actual};
    for (auto [axis, index] : llvm::enumerate(indices)) {
      Expr offset = axis < leading ? intImm(0) : substitute(wantedIndices[axis - leading], values);
      Expr origin = originOf(index, offset);
      if (!origin) {
        return fails(fmt::format("`{}[{}]` does not step through a tile as `{}[{}]` does", actual->name,
                                 toText(indices), wanted->name, toText(wantedIndices)));
      }
      found.origin.push_back(origin);
    }
    const Placement& known = placements.try_emplace(wanted, found).first->second;
    auto isSame = [&](const Expr& a, const Expr& b) { return facts_.provesEqual(widened(a), widened(b)); };
    return (known.buffer == actual && std::ranges::equal(known.origin, found.origin, isSame)) ||
           fails(fmt::format("the description's `{}` would stand for both `{}[{}]` and `{}[{}]`",
                             wanted->name, known.buffer->name, toText(known.origin), actual->name,
                             toText(found.origin)));
  }

  /// `index - offset` if that is the same throughout the tile, and otherwise null.
  Expr originOf(const Expr& index, const Expr& offset) const {
    if (readsMemory(index) || readsMemory(offset) || index.type().lanes != offset.type().lanes) return {};
    if (index.op() == Op::Ramp && offset.op() == Op::Ramp &&
        facts_.provesEqual(widened(index[1]), widened(offset[1]))) {
      return originOf(index[0], offset[0]);
    }
    if (index.type().isVector()) return {};
    Expr origin = index - cast(index.type(), offset);
    // Without the facts, iterators of extent 1 stay in the result.
    for (const Facts& facts : {Facts(), facts_}) {
      if (Expr simple = facts.simplify(origin); isInvariant(simple)) return simple;
    }
    return {};
  }

  Facts facts_;
  std::vector<Var> free_;
  /// The program's variables that change within the tile.
  std::vector<Var> inner_;
};

Expr areDisjoint(const Region& a, const Region& b) {
  std::vector<Expr> apart;
  for (auto [x, y] : llvm::zip(a.ranges, b.ranges)) {
    apart.push_back(either(le(x.min + x.extent, y.min), le(y.min + y.extent, x.min)));
  }
  return anyOf(apart);
}

}  // namespace

IntrinsicMatch matchDescription(const Edit& edit, const Path& path, const TensorIntrinsic& intrinsic) {
  const Block& block = path.back().to<Block>();
  const Function& description = intrinsic.description;
  Path toBody = path;
  toBody.push_back(block.body);
  Facts facts = factsAt(edit.function, toBody);
  Matcher matcher(facts, description);
  auto mismatch = [&](std::string_view reason) {
    return error("tensorize-mismatch", "block `{}` is not what `{}` describes: {}", block.name,
                 intrinsic.name, reason)
        .at(edit.function.locate(matcher.where));
  };
  Stmt wanted = essence(description.body);
  if (!matcher.matches(essence(withAllocations(block.allocations, block.body)), wanted)) {
    throw mismatch(matcher.difference)
        .note("the description is\n" + toText(wanted))
        .help("split and reorder the loops until the innermost ones are the description's, with no tail");
  }

  IntrinsicMatch result{.values = matcher.values};
  for (const Param& param : description.params) {
    if (param.buffer ? !matcher.placements.contains(param.buffer) : !matcher.values.contains(param.var)) {
      throw mismatch(fmt::format("nothing in the block stands for the parameter `{}`", param.name()));
    }
    Region& region = result.operands.emplace_back();
    if (!param.buffer) continue;
    const Matcher::Placement& placement = matcher.placements.at(param.buffer);
    region.buffer = placement.buffer;
    for (const Expr& start : placement.origin) region.ranges.push_back(pointAt(start));
    for (auto [range, extent] : llvm::zip(llvm::reverse(region.ranges), llvm::reverse(param.buffer->shape))) {
      range.extent = cast(range.min.type(), substitute(extent, matcher.values));
    }
  }

  // An implementation may read and write in any order that suits operands which are apart.
  std::vector<Buffer> written = bufferUses(wanted).writes;
  for (auto [param, output] : llvm::zip(description.params, result.operands)) {
    if (!param.buffer || !llvm::is_contained(written, param.buffer)) continue;
    for (auto [otherParam, other] : llvm::zip(description.params, result.operands)) {
      if (&other == &output || other.buffer != output.buffer || facts.prove(areDisjoint(output, other)))
        continue;
      throw mismatch(fmt::format("its operands `{}` and `{}` would overlap in `{}`", param.name(),
                                 otherParam.name(), output.buffer->name))
          .help("give the input a copy of its own with `cache_read`");
    }
  }
  return result;
}

}  // namespace tirc
