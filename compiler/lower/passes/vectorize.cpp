// Runs the iterations of a vectorized loop as the lanes of vector operations. Guards become masks. A loop
// that cannot be expressed so becomes a serial loop, and a remark says why.

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/mask.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr int64_t kMaxLanes = 1024;

/// Thrown to give up on a loop.
struct StaysScalar {
  std::string reason;
};

/// The same index computed in 32 bits, which makes a gather half as wide.
Expr narrowedIndex(const Expr& index) {
  Op op = index.op();
  if (op == Op::Add || op == Op::Sub || op == Op::Mul)
    return binary(op, narrowedIndex(index[0]), narrowedIndex(index[1]));
  return cast(kInt32, op == Op::Cast && index[0].type().isInteger() ? index[0] : index);
}

Expr reduceLanes(Op op, const Expr& vector) {
  DType type = vector.type().element();
  if (!type.isBool()) {
    if (op == Op::Add) return call(Op::ReduceAdd, type, {vector});
    if (op == Op::Mul) return call(Op::ReduceMul, type, {vector});
    if (op == Op::Min) return call(Op::ReduceMin, type, {vector});
    if (op == Op::Max) return call(Op::ReduceMax, type, {vector});
  }
  int lanes = vector.type().lanes;
  if (lanes == 1) return vector;
  Var held("lanes", vector.type());
  Expr folded =
      reduceLanes(op, binary(op, sliceLanes(held, 0, lanes / 2), sliceLanes(held, lanes / 2, lanes / 2)));
  if (lanes % 2 != 0) folded = binary(op, folded, sliceLanes(held, lanes - 1, 1));
  return call(Op::Let, type, {held, vector, folded});
}

/// Expressions that are the same in all lanes stay scalars until a vector needs them.
class Vectorizer {
 public:
  Vectorizer(const Facts& facts, const For& loop, const Machine& machine)
      : facts_(facts.with(loop)),
        machine_(machine),
        lane_(loop.var),
        lanes_(static_cast<int>(*loop.extent.constant())) {
    forEachAccess(loop.body, [&](const Element& element, bool isWrite) {
      if (!isWrite) read_.insert(element.buffer);
    });
  }

  Stmt widen(const Stmt& stmt, const Mask& mask) {
    auto children = [&](const Stmt& parent) {
      return mapChildren(parent, [&](const Stmt& child) { return widen(child, mask); });
    };
    if (stmt.as<Seq>()) return children(stmt);
    if (const auto* store = stmt.as<Store>()) return widenStore(*store, mask);
    if (const auto* branch = stmt.as<If>()) return widenBranch(*branch, mask);
    if (const auto* binding = stmt.as<Let>()) {
      Expr value = widen(binding->value, mask);
      return children(Let{bind(binding->var, value), value, binding->body, binding->span});
    }
    if (const auto* loop = stmt.as<For>()) {
      if (varies(loop->min) || varies(loop->extent))
        throw StaysScalar{"the bounds of an inner loop differ between lanes"};
      return children(stmt);
    }
    if (stmt.as<Allocate>()) throw StaysScalar{"it has a scratch buffer that cannot be copied for each lane"};
    throw StaysScalar{"it has a statement other than stores, bindings, conditions and counted loops"};
  }

 private:
  bool dependsOnBinding(const Expr& expr) const {
    return !widened_.empty() && anyNode(expr, [&](const Expr& node) {
      return node.as<VarNode>() && widened_.contains(Var::from(node));
    });
  }
  bool varies(const Expr& expr) const { return uses(expr, lane_) || dependsOnBinding(expr); }
  Expr vector(const Expr& expr, const Mask& mask) { return broadcast(widen(expr, mask), lanes_); }

  Var bind(const Var& var, const Expr& value) {
    if (value.type() == var.type()) return var;
    return widened_[var] = Var(var.name(), value.type());
  }

  std::optional<Strided> strideOf(const Expr& expr) const {
    return dependsOnBinding(expr) ? std::nullopt : asStrided(facts_, expr, lane_);
  }

  /// Narrows the run of lanes by a comparison that is linear in the lane, if it is one.
  bool limitRun(const Expr& condition, Mask& mask) const {
    Expr margin = marginOf(facts_, condition);
    std::optional<Strided> line = margin ? strideOf(margin) : std::nullopt;
    int64_t stride = line ? line->stride.constant().value_or(0) : 0;
    if (stride == 0) return false;
    if (stride > 0)
      mask.first = facts_.simplify(maxOf(mask.first, minOf(ceilDiv(0 - line->base, stride), lanes_)));
    if (stride < 0) mask.end = facts_.simplify(minOf(mask.end, maxOf(floorDiv(line->base, -stride) + 1, 0)));
    return true;
  }

  /// The lanes of `mask` in which the condition holds.
  Mask where(const Expr& condition, const Mask& mask) {
    Mask result = mask;
    for (const Expr& part : conjuncts(condition)) {
      if (!limitRun(part, result)) result.other = both(result.other, vector(part, mask));
    }
    result.isOccupied = !result.other && facts_.bounds(result.end - result.first).low > 0;
    return result;
  }

  bool isEmpty(const Mask& mask) const { return facts_.bounds(mask.end - mask.first).high <= 0; }

  /// The parts of a conjunction that are the same in all lanes, and the others.
  std::pair<Expr, Expr> splitCondition(const Expr& condition) const {
    std::pair<Expr, Expr> parts;
    for (const Expr& part : conjuncts(condition)) {
      Expr& side = varies(part) ? parts.second : parts.first;
      side = both(side, part);
    }
    return parts;
  }

  Stmt widenUnder(const Stmt& body, Mask mask) {
    if (!body || isEmpty(mask)) return noOp();
    // Under a guard that leaves one lane, simplification has already put its number in the indices.
    if (mask.isConstant() && (mask.end - mask.first).is(1) && widened_.empty())
      return substitute(body, {{lane_, mask.first}});
    Expr any = mask.any(machine_);
    mask.isOccupied = true;
    return guardedBy(any, widen(body, mask));
  }

  Stmt widenBranch(const If& branch, const Mask& mask) {
    auto [uniform, varying] = splitCondition(branch.condition);
    if (!varying) {
      Stmt then = widen(branch.then, mask);
      return If{branch.condition, then, branch.otherwise ? widen(branch.otherwise, mask) : Stmt(),
                branch.span};
    }
    if (!branch.otherwise && !readsMemory(varying))
      return guardedBy(uniform, widenUnder(branch.then, where(varying, mask)));
    // The branches may change the memory that the condition reads.
    Var taken("taken", kBool.withLanes(lanes_));
    Expr condition = vector(branch.condition, mask);
    auto side = [&](const Expr& lanes) {
      return Mask{lanes_, mask.first, mask.end, both(mask.other, lanes), false};
    };
    Stmt then = widenUnder(branch.then, side(taken));
    return Let{taken, condition, sequence({then, widenUnder(branch.otherwise, side(logicalNot(taken)))})};
  }

  Expr widenChoice(const Expr& choice, const Mask& mask) {
    auto [uniform, varying] = splitCondition(choice[0]);
    if (!varying) return ifThenElse(widen(choice[0], mask), widen(choice[1], mask), widen(choice[2], mask));
    if (uniform && !readsMemory(choice[2])) {
      return ifThenElse(widen(uniform, mask), widenChoice(ifThenElse(varying, choice[1], choice[2]), mask),
                        widen(choice[2], mask));
    }
    Mask taken = where(choice[0], mask);
    if (isEmpty(taken)) return widen(choice[2], mask);
    Expr then = widen(choice[1], taken);
    Expr condition = taken.asVector(machine_);
    // A masked load gives zero by itself.
    bool isPadded =
        then.as<Load>() && then.as<Load>()->mask() && equal(choice[2], constantOf(0, choice[2].type()));
    if (!condition || isPadded) return then;
    return select(condition, then,
                  widen(choice[2], readsMemory(choice[2]) ? where(logicalNot(choice[0]), mask) : mask));
  }

  Expr widen(const Expr& expr, const Mask& mask) {
    if (expr.type().isVector()) throw StaysScalar{"its body already has vectors"};
    if (hasEffects(expr.op()) || expr.type().isHandle())
      throw StaysScalar{"it calls a function or takes an address"};
    if (const auto* read = expr.as<Load>()) return widenLoad(*read, mask);
    if (expr.as<VarNode>()) {
      if (expr.same(lane_)) return ramp(intImm(0, lane_.type()), intImm(1, lane_.type()), lanes_);
      auto found = widened_.find(Var::from(expr));
      return found == widened_.end() ? expr : found->second;
    }
    if (!readsMemory(expr) && !varies(expr)) return expr;
    if (expr.op() == Op::IfThenElse) return widenChoice(expr, mask);
    if (expr.op() == Op::WideningDot) return widenDot(expr, mask);
    if (expr.op() == Op::Let) {
      Expr value = widen(expr[1], mask);
      Var var = bind(Var::from(expr[0]), value);
      Expr body = widen(expr[2], mask);
      return call(Op::Let, body.type(), {var, value, body});
    }
    if (Expr simple = readsMemory(expr) ? Expr() : widenArithmetic(expr, mask)) return simple;

    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(widen(operand, mask));
    if (llvm::none_of(operands, [](const Expr& operand) { return operand.type().isVector(); })) {
      return withOperands(expr, std::move(operands));
    }
    if (expr.op() == Op::Shuffle || expr.op() >= Op::ReduceAdd)
      throw StaysScalar{"it has a call that takes no vectors"};
    for (Expr& operand : operands) operand = broadcast(operand, lanes_);
    return call(expr.op(), expr.type().withLanes(lanes_), std::move(operands));
  }

  /// Index arithmetic in a cheaper form than operator by operator; null if it has none.
  Expr widenArithmetic(const Expr& expr, const Mask& mask) {
    if (Mask run = Mask::full(lanes_); limitRun(expr, run))
      return run.isFull() ? boolImm(true) : run.asVector(machine_);
    if (expr.type() != kInt32 && expr.type() != kInt64) return {};
    if (std::optional<Strided> line = strideOf(expr))
      return line->stride.is(0) ? line->base : ramp(line->base, line->stride, lanes_);
    // Vector units multiply and divide 32-bit integers far faster.
    auto fits = [&](const Expr& operand) {
      return facts_.bounds(operand).within({1 - INT32_MAX, INT32_MAX});
    };
    bool divides = expr.op() == Op::FloorDiv || expr.op() == Op::FloorMod;
    if (!divides || expr.type() != kInt64 || !llvm::all_of(expr.operands(), fits)) return {};
    return cast(kInt64.withLanes(lanes_),
                binary(expr.op(), vector(cast(kInt32, expr[0]), mask), vector(cast(kInt32, expr[1]), mask)));
  }

  /// The element with its last index replaced by a scalar.
  Element withLastIndex(Element element, const Expr& index, const Mask& mask) {
    element.indices.back() = index;
    for (Expr& part : element.indices) {
      if (varies(part))
        throw StaysScalar{fmt::format("its lanes cross the rows or chunks of `{}`", element.buffer->name)};
      part = widen(part, mask);
    }
    return element;
  }

  std::vector<Expr> gatherIndices(const Element& element, const Mask& mask) {
    const Expr& index = element.indices.back();
    bool fits =
        facts_.bounds(element.buffer->shape.back()).high <= INT32_MAX && element.buffer->strides.empty();
    std::vector<Expr> indices = withLastIndex(element, intImm(0), mask).indices;
    indices.back() = vector(fits ? narrowedIndex(index) : index, mask);
    return indices;
  }

  /// Reading lanes that are off is harmless inside the buffer, except that stray floats may be slow
  /// denormals.
  bool needsNoMask(const Element& first, const Expr& stride, int lanes) const {
    if (isAccumulator(first.buffer)) return true;
    if (first.buffer->type.isFloat() || machine_.hasCheapMasks || !stride.is(1)) return false;
    const Expr& start = first.indices.back();
    return facts_.bounds(start).low >= 0 && facts_.bounds(first.buffer->shape.back() - start).low >= lanes;
  }

  Expr loadLine(const Element& first, const Expr& stride, const Mask& mask, Span span) const {
    bool isUnmasked = mask.isFull() || needsNoMask(first, stride, mask.lanes);
    return loadStrided({first, stride}, isUnmasked ? Mask::full(mask.lanes) : mask, machine_, span);
  }

  /// A scalar that reads memory must not run when no lane asks for it.
  Expr onlyIfOccupied(const Expr& value, const Mask& mask) const {
    return ifThenElse(mask.any(machine_), value, constantOf(0, value.type()));
  }

  Expr widenLoad(const Load& read, const Mask& mask) {
    Element element{read.buffer, read.indices()};
    if (read.mask()) throw StaysScalar{"its body already has masks"};
    if (element.indices.empty()) return onlyIfOccupied(load(read.buffer, {}, {}, read.span), mask);
    const Expr& index = element.indices.back();
    std::optional<Strided> line = varies(index) ? strideOf(index) : Strided{index, intImm(0)};
    if (line && !line->stride.is(-1)) {
      Element first = withLastIndex(element, line->base, mask);
      if (line->stride.is(0)) return onlyIfOccupied(load(read.buffer, first.indices, {}, read.span), mask);
      return loadLine(first, widen(line->stride, mask), mask, read.span);
    }
    if (std::optional<LanePattern> pattern = patternOf(index, mask)) {
      return loadPattern(withLastIndex(element, pattern->base, mask), pattern->offsets, mask, read.span);
    }
    return load(read.buffer, gatherIndices(element, mask), mask.asVector(machine_), read.span);
  }

  std::optional<LanePattern> patternOf(const Expr& index, const Mask& mask) const {
    return mask.isConstant() && !dependsOnBinding(index) ? asLanePattern(facts_, index, lane_, lanes_)
                                                         : std::nullopt;
  }

  Expr widenDot(const Expr& dot, const Mask& mask) {
    if (!isListOfScalars(dot[1]) || !isListOfScalars(dot[2]))
      throw StaysScalar{"its body already has vectors"};
    return call(
        Op::WideningDot, dot.type().withLanes(lanes_),
        {vector(dot[0], mask), widenTerms(dot[1].operands(), mask), widenTerms(dot[2].operands(), mask)});
  }

  static bool isListOfScalars(const Expr& expr) {
    return expr.op() == Op::Shuffle && std::ssize(expr.operands()) == expr.type().lanes &&
           llvm::equal(expr.as<Call>()->selection, llvm::seq(expr.type().lanes));
  }

  /// The terms of the first lane, then those of the second, and so on.
  Expr widenTerms(const std::vector<Expr>& terms, const Mask& mask) {
    int count = static_cast<int>(terms.size());
    // A cast, or a flip of constant bits, is done to all the terms at once.
    const Expr& front = terms.front();
    auto isLikeFront = [&](const Expr& term) {
      return term.op() == front.op() && term[0].type() == front[0].type() &&
             (term.op() == Op::Cast || (term[1].constant() && equal(term[1], front[1])));
    };
    if ((front.op() == Op::Cast || front.op() == Op::BitXor) && llvm::all_of(terms, isLikeFront)) {
      std::vector<Expr> inner;
      for (const Expr& term : terms) inner.push_back(term[0]);
      Expr all = cast(front.type().withLanes(lanes_ * count), widenTerms(inner, mask));
      return front.op() == Op::Cast ? all : binary(Op::BitXor, all, front[1]);
    }
    if (std::optional<Strided> line = strideOfAdjacentLoads(terms)) {
      const Load& read = *terms[0].as<Load>();
      Element first = withLastIndex({read.buffer, read.indices()}, line->base, mask);
      if (line->stride.is(count))
        return loadLine(first, intImm(1, line->base.type()), mask.widened(count), read.span);
      if (line->stride.is(0))
        return concatenate(
            std::vector(lanes_, onlyIfOccupied(denseLoad(first, {0, count - 1}, read.span), mask)));
    }
    std::vector<Expr> vectors;
    for (const Expr& term : terms) vectors.push_back(vector(term, mask));
    return interleave(vectors);
  }

  std::optional<Strided> strideOfAdjacentLoads(const std::vector<Expr>& terms) const {
    const auto* first = terms[0].as<Load>();
    for (auto [position, term] : llvm::enumerate(terms)) {
      const auto* read = term.as<Load>();
      if (!first || !read || read->buffer != first->buffer || read->mask() || term.operands().empty())
        return std::nullopt;
      // In a chunk table, the chunk comes first.
      if (term.operands().size() > 1 && (varies(term[0]) || !equal(term[0], terms[0][0])))
        return std::nullopt;
      if (!facts_.simplify(term.operands().back() - terms[0].operands().back())
               .is(static_cast<int64_t>(position)))
        return std::nullopt;
    }
    return strideOf(terms[0].operands().back());
  }

  Stmt widenStore(const Store& store, const Mask& mask) {
    if (store.mask || store.value.type().isVector()) throw StaysScalar{"its body already has vectors"};
    if (llvm::none_of(store.indices, [&](const Expr& index) { return varies(index); }))
      return reduceInto(store, mask);
    Element element{store.buffer, store.indices};
    const Expr& index = store.indices.back();
    Expr value = vector(store.value, mask);
    auto requireDistinct = [&](bool isDistinct) {
      if (isDistinct || !read_.contains(store.buffer)) return;
      throw StaysScalar{fmt::format("its lanes may update the same element of `{}`", store.buffer->name)};
    };
    std::optional<Strided> line = strideOf(index);
    if (line && !line->stride.is(-1)) {
      Interval stride = facts_.bounds(line->stride);
      requireDistinct(stride.low > 0 || stride.high < 0);
      StridedElements target{withLastIndex(element, line->base, mask), line->stride};
      if (mask.isFull() || !isAccumulator(store.buffer))
        return storeStrided(target, value, mask, machine_, store.span);
      Mask all = Mask::full(lanes_);
      if (store.buffer->scope == kPartialScope)
        value = select(mask.asVector(machine_), value, loadStrided(target, all, machine_, {}));
      return storeStrided(target, value, all, machine_, store.span);
    }
    if (std::optional<LanePattern> pattern = patternOf(index, mask)) {
      std::vector<int64_t> sorted = pattern->offsets;
      llvm::sort(sorted);
      requireDistinct(llvm::adjacent_find(sorted) == sorted.end());
      return storePattern(withLastIndex(element, pattern->base, mask), pattern->offsets, value, mask,
                          store.span);
    }
    requireDistinct(line.has_value());
    return Store{store.buffer, gatherIndices(element, mask), value, mask.asVector(machine_), store.span};
  }

  /// A store to one element from all lanes.
  Stmt reduceInto(const Store& store, const Mask& mask) {
    if (!read_.contains(store.buffer) && !varies(store.value)) return store;
    std::optional<Update> update = matchUpdate(store);
    if (!update || !update->commutes || update->ops.front() == Op::Select) {
      throw StaysScalar{fmt::format("its lanes store to one element of `{}`, and not as a plain reduction",
                                    store.buffer->name)};
    }
    Expr terms = vector(update->terms.front(), mask);
    if (!mask.isFull()) terms = select(mask.asVector(machine_), terms, update->identities.front());
    return update->apply(update->stores, {reduceLanes(update->ops.front(), terms)});
  }

  Facts facts_;
  const Machine& machine_;
  Var lane_;
  int lanes_;
  VarMap<Var> widened_;
  BufferSet read_;
};

/// The copies of one loop share a remark, in which a failure stands out.
void remark(Remarks& remarks, const For& loop, int lanes, const std::string& reason) {
  auto found = llvm::find_if(llvm::reverse(remarks.loops), [&](const LoopRemark& seen) {
    return seen.loop == loop.var.name() && seen.span.begin == loop.span.begin && seen.reason == reason;
  });
  if (found == remarks.loops.rend()) {
    remarks.loops.push_back({loop.var.name(), loop.span, lanes, reason});
  } else {
    found->lanes = std::max(found->lanes, lanes);
  }
}

Stmt vectorize(const Facts& facts, const Stmt& original, const PassContext& context) {
  Stmt stmt = mapChildren(facts, original, [&](const Facts& inner, const Stmt& child) {
    return vectorize(inner, child, context);
  });
  const auto* loop = stmt.as<For>();
  if (!loop || loop->loopKind != LoopKind::Vectorized) return stmt;
  try {
    if (!isTileLoop(*loop) || loop->extent.constant() < 2 || loop->extent.constant() > kMaxLanes) {
      throw StaysScalar{"its extent is not a number of lanes that is known when compiling"};
    }
    int lanes = static_cast<int>(*loop->extent.constant());
    Stmt result = Vectorizer(facts, *loop, context.machine).widen(loop->body, Mask::full(lanes));
    remark(context.remarks, *loop, lanes, {});
    return result;
  } catch (const StaysScalar& refusal) {
    remark(context.remarks, *loop, 1, refusal.reason);
    return withKind(*loop, LoopKind::Serial);
  }
}

}  // namespace

Stmt vectorizeLoops(const Function& function, const PassContext& context) {
  return vectorize(Facts(function), function.body, context);
}

}  // namespace tirc::lower
