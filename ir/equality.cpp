#include "tirc/ir/equality.h"

#include <algorithm>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringRef.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// Lists the statements as their text does: what a binding or an allocation governs simply follows it.
void addLines(const Stmt& stmt, std::vector<Stmt>& lines) {
  if (!stmt || (stmt.as<Evaluate>() && stmt.to<Evaluate>().value.constant())) return;
  if (const auto* allocate = stmt.as<Allocate>()) {
    for (const Buffer& buffer : allocate->buffers) lines.emplace_back(Allocate{.buffers = {buffer}});
  } else if (!stmt.as<Seq>()) {
    lines.push_back(stmt);
  }
  if (stmt.as<Seq>() || stmt.as<Let>() || stmt.as<Allocate>() || stmt.as<DeclBuffer>()) {
    forEachChild(stmt, [&](const Stmt& child) { addLines(child, lines); });
  }
}

std::string firstLine(const Stmt& stmt) { return llvm::StringRef(toText(stmt)).split('\n').first.str(); }

class Comparison {
 public:
  bool same(const Function& a, const Function& b);
  bool same(const Stmt& a, const Stmt& b);

  std::string difference;

 private:
  template <class T>
  bool sameAll(const std::vector<T>& a, const std::vector<T>& b) {
    return std::ranges::equal(a, b, [&](const T& x, const T& y) { return same(x, y); });
  }
  bool sameId(NodeId a, NodeId b) const { return partners_.lookup_or(a, a) == b; }
  bool pair(const Var& a, const Var& b);
  /// With `bindsVariables`, a size that is a variable not seen before is declared by the buffer.
  bool pair(const Buffer& a, const Buffer& b, bool bindsVariables = false);

  bool same(const Expr& a, const Expr& b);
  bool same(const Range& a, const Range& b);
  bool same(const Region& a, const Region& b) {
    return sameId(a.buffer->id, b.buffer->id) && sameAll(a.ranges, b.ranges);
  }
  bool same(const AttrValue& a, const AttrValue& b);
  bool same(const Annotations::Entry& a, const Annotations::Entry& b) {
    return a.key == b.key && same(a.value, b.value);
  }
  bool same(const Annotations& a, const Annotations& b) { return sameAll(a.entries(), b.entries()); }
  bool same(const BlockIter& a, const BlockIter& b) {
    return a.kind == b.kind && same(a.domain, b.domain) && same(a.binding, b.binding) && pair(a.var, b.var);
  }
  bool same(const MatchBuffer& a, const MatchBuffer& b) {
    return same(a.source, b.source) && pair(a.view, b.view, true);
  }
  bool sameBlock(const Block& a, const Block& b);
  bool sameLine(const Stmt& a, const Stmt& b);

  llvm::DenseMap<NodeId, NodeId> partners_;
};

bool Comparison::pair(const Var& a, const Var& b) {
  partners_[a.id()] = b.id();
  return a.type() == b.type();
}

bool Comparison::pair(const Buffer& a, const Buffer& b, bool bindsVariables) {
  auto sameSize = [&](const Expr& x, const Expr& y) {
    bool isNew =
        bindsVariables && x.as<VarNode>() && y.as<VarNode>() && !partners_.contains(Var::from(x).id());
    return isNew ? pair(Var::from(x), Var::from(y)) : same(x, y);
  };
  auto offset = [](const Buffer& buffer) { return buffer->elemOffset.is(0) ? Expr() : buffer->elemOffset; };
  partners_[a->id] = b->id;
  return a->type == b->type && a->scope == b->scope && a->alignment == b->alignment &&
         a->offsetFactor == b->offsetFactor && a->axisSeparators == b->axisSeparators &&
         std::ranges::equal(a->shape, b->shape, sameSize) &&
         std::ranges::equal(a->strides, b->strides, sameSize) && sameSize(offset(a), offset(b));
}

bool Comparison::same(const Expr& a, const Expr& b) {
  if (!a || !b) return !a && !b;
  if (a.kind() != b.kind() || a.type() != b.type() || a.op() != b.op()) return false;
  switch (a.kind()) {
    case ExprKind::Var: return sameId(Var::from(a).id(), Var::from(b).id());
    case ExprKind::Load:
      return sameId(a.as<Load>()->buffer->id, b.as<Load>()->buffer->id) &&
             sameAll(a.operands(), b.operands());
    case ExprKind::BufferData: return sameId(a.as<BufferData>()->buffer->id, b.as<BufferData>()->buffer->id);
    case ExprKind::Call:
      if (a.op() == Op::Let)
        return same(a[1], b[1]) && pair(Var::from(a[0]), Var::from(b[0])) && same(a[2], b[2]);
      return a.as<Call>()->name == b.as<Call>()->name && a.as<Call>()->selection == b.as<Call>()->selection &&
             sameAll(a.operands(), b.operands());
    default: return equal(a, b);
  }
}

/// The width of a constant bound is not kept in text.
bool Comparison::same(const Range& a, const Range& b) {
  auto sameBound = [&](const Expr& x, const Expr& y) {
    return x.constant() ? x.constant() == y.constant() : same(x, y);
  };
  return sameBound(a.min, b.min) && sameBound(a.extent, b.extent);
}

bool Comparison::same(const AttrValue& a, const AttrValue& b) {
  using List = std::vector<AttrValue>;
  if (a.as<Expr>() && b.as<Expr>() && !a.integer()) return same(*a.as<Expr>(), *b.as<Expr>());
  if (a.as<List>() && b.as<List>()) return sameAll(*a.as<List>(), *b.as<List>());
  if (a.as<Annotations>() && b.as<Annotations>()) return same(*a.as<Annotations>(), *b.as<Annotations>());
  return equal(a, b);
}

bool Comparison::sameBlock(const Block& a, const Block& b) {
  auto predicate = [](const Block& block) { return block.predicate.is(1) ? Expr() : block.predicate; };
  return a.name == b.name && same(predicate(a), predicate(b)) && sameAll(a.iters, b.iters) &&
         std::ranges::equal(a.allocations, b.allocations,
                            [&](const Buffer& x, const Buffer& y) { return pair(x, y); }) &&
         sameAll(a.matches, b.matches) && sameAll(a.reads, b.reads) && sameAll(a.writes, b.writes) &&
         same(a.annotations, b.annotations) && bool{a.init} == bool{b.init} && same(a.init, b.init) &&
         same(a.body, b.body);
}

bool Comparison::sameLine(const Stmt& a, const Stmt& b) {
  if (a.kind() != b.kind()) return false;
  return match(
      a, [](const Seq&) { return true; },
      [&](const For& x) {
        const For& y = b.to<For>();
        return x.loopKind == y.loopKind && x.thread == y.thread && same(x.range(), y.range()) &&
               pair(x.var, y.var) && same(x.annotations, y.annotations) && same(x.body, y.body);
      },
      [&](const Block& x) { return sameBlock(x, b.to<Block>()); },
      [&](const Store& x) {
        const Store& y = b.to<Store>();
        return sameId(x.buffer->id, y.buffer->id) && sameAll(x.indices, y.indices) &&
               same(x.value, y.value) && same(x.mask, y.mask);
      },
      [&](const If& x) {
        const If& y = b.to<If>();
        return same(x.condition, y.condition) && same(x.then, y.then) && same(x.otherwise, y.otherwise);
      },
      [&](const Let& x) { return same(x.value, b.to<Let>().value) && pair(x.var, b.to<Let>().var); },
      [&](const While& x) {
        return same(x.condition, b.to<While>().condition) && same(x.body, b.to<While>().body);
      },
      [&](const Assert& x) {
        return same(x.condition, b.to<Assert>().condition) && x.message == b.to<Assert>().message;
      },
      [&](const Evaluate& x) { return same(x.value, b.to<Evaluate>().value); },
      [&](const Allocate& x) { return pair(x.buffers.front(), b.to<Allocate>().buffers.front()); },
      [&](const DeclBuffer& x) {
        return sameId(x.source->id, b.to<DeclBuffer>().source->id) && pair(x.view, b.to<DeclBuffer>().view);
      },
      [&](const Attr& x) {
        const Attr& y = b.to<Attr>();
        return x.key == y.key && same(x.node, y.node) && same(x.value, y.value) && same(x.body, y.body);
      });
}

bool Comparison::same(const Stmt& a, const Stmt& b) {
  std::vector<Stmt> left;
  std::vector<Stmt> right;
  addLines(a, left);
  addLines(b, right);
  auto [x, y] =
      std::ranges::mismatch(left, right, [&](const Stmt& p, const Stmt& q) { return sameLine(p, q); });
  if (x == left.end() && y == right.end()) return true;
  if (difference.empty()) {
    difference = fmt::format("`{}` differs from `{}`", x == left.end() ? "" : firstLine(*x),
                             y == right.end() ? "" : firstLine(*y));
  }
  return false;
}

bool Comparison::same(const Function& a, const Function& b) {
  auto sameScalar = [&](const Param& x, const Param& y) {
    return bool{x.buffer} == bool{y.buffer} && pair(x.var, y.var);
  };
  auto sameBuffer = [&](const Param& x, const Param& y) { return !x.buffer || pair(x.buffer, y.buffer); };
  if (!std::ranges::equal(a.params, b.params, sameScalar) ||
      !std::ranges::equal(symbolicSizes(a), symbolicSizes(b),
                          [&](const Var& x, const Var& y) { return pair(x, y); }) ||
      !std::ranges::equal(a.params, b.params, sameBuffer)) {
    difference = "the parameters differ";
  } else if (!same(a.attrs, b.attrs)) {
    difference = "the attributes differ";
  }
  return difference.empty() && same(a.body, b.body);
}

}  // namespace

std::string firstDifference(const Function& a, const Function& b) {
  Comparison comparison;
  comparison.same(a, b);
  return comparison.difference;
}

std::string firstDifference(const Stmt& a, const Stmt& b) {
  Comparison comparison;
  comparison.same(a, b);
  return comparison.difference;
}

}  // namespace tirc
