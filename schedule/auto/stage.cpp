#include "tirc/schedule/auto/stage.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "tirc/ir/analysis/access.h"
#include "tirc/ir/analysis/cost.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::autos {
namespace {

Expr withoutCasts(Expr expr) {
  while (expr.op() == Op::Cast) expr = Expr(expr[0]);
  return expr;
}

/// An index that is held at the borders moves like any other in between.
Expr withoutClamps(const Expr& index) {
  if (index.op() != Op::Min && index.op() != Op::Max) return index;
  if (index[0].constant()) return withoutClamps(index[1]);
  return index[1].constant() ? withoutClamps(index[0]) : index;
}

class Summarizer {
 public:
  Summarizer(const Function& function, const Block& block, Stage& stage) : facts_(function), stage_(stage) {
    for (const BlockIter& iter : block.iters) {
      // A unit axis still says which dimension it indexes, so it must not fold away.
      facts_ =
          facts_.with(iter.var, iter.domain.extent.is(1) ? rangeOf(iter.domain.extent + 1) : iter.domain);
    }
  }

  /// False if the body is more than stores and bindings.
  bool add(const Stmt& body) {
    bool isPlain = true;
    walk(body, [&](const Stmt& stmt) {
      isPlain = isPlain && (stmt.as<Store>() || stmt.as<Seq>() || stmt.as<Let>() || stmt.as<If>());
      if (const auto* store = stmt.as<Store>()) addAccess(stage_.outputs, store->buffer, store->indices);
    });
    walk(body, [&](const Stmt& stmt) {
      forEachOwnExpr(stmt, [&](const Expr& expr) { stage_.nodes += expr.get()->size; });
      if (const auto* store = stmt.as<Store>()) addValue(store->value);
      if (const auto* binding = stmt.as<Let>()) addValue(binding->value);
      if (const auto* branch = stmt.as<If>()) addValue(branch->condition);
    });
    return isPlain && !hasVectors_ && !stage_.outputs.empty();
  }

  std::optional<size_t> inputFor(const Expr& expr) const {
    const auto* element = withoutCasts(expr).as<Load>();
    for (size_t i = 0; element && i < stage_.inputs.size(); ++i) {
      if (stage_.inputs[i].buffer == element->buffer) return i;
    }
    return std::nullopt;
  }

 private:
  std::optional<size_t> axisOf(const Expr& expr) const {
    Expr bare = withoutCasts(expr);
    for (size_t axis = 0; axis < stage_.axes.size(); ++axis) {
      if (bare.same(stage_.axes[axis].iterator)) return axis;
    }
    return std::nullopt;
  }

  void noteType(DType type) {
    hasVectors_ = hasVectors_ || type.isVector();
    stage_.narrowestBytes = std::min(stage_.narrowestBytes, type.bytes());
    stage_.widestBytes = std::max(stage_.widestBytes, type.bytes());
  }

  void addValue(const Expr& expr) {
    if (!seen_.insert(expr).second) return;
    if (const auto* element = expr.as<Load>()) {
      auto isIt = [&](const Operand& output) { return output.buffer == element->buffer; };
      if (std::none_of(stage_.outputs.begin(), stage_.outputs.end(), isIt)) {
        addAccess(stage_.inputs, element->buffer, element->indices());
      }
      for (const Expr& index : expr.operands()) {
        if (readsMemory(index)) addValue(index);
      }
      return;
    }
    if (std::optional<size_t> axis = axisOf(expr)) stage_.axes[*axis].isInValues = true;
    stage_.hasConditions = stage_.hasConditions || expr.op() == Op::IfThenElse;
    if (expr.op() != Op::None && (expr.type().isFloat() || readsMemory(expr))) {
      bool fuses = expr.op() == Op::Add && expr.type().isFloat() &&
                   (expr[0].op() == Op::Mul || expr[1].op() == Op::Mul);
      stage_.operations += fuses ? 0 : instructionsFor(expr);
      if (!expr.type().isBool()) noteType(expr.type());
    }
    for (const Expr& operand : expr.operands()) addValue(operand);
  }

  /// Adds `coefficient * factor`, a term of an index whose steps are `stride` elements apart.
  void addTerm(const SumTerm& term, int64_t stride, Operand& operand) const {
    Expr rest = withoutCasts(term.factor);
    auto strip = [&](Op op) -> int64_t {
      if (rest.op() != op || !rest[1].constant()) return 0;
      int64_t amount = *rest[1].constant();
      rest = withoutCasts(rest[0]);
      return amount;
    };
    int64_t modulus = strip(Op::FloorMod);
    int64_t divisor = strip(Op::FloorDiv);
    Dimension& dimension = operand.dimensions.back();
    std::optional<size_t> axis = axisOf(rest);
    if (!axis) {
      for (size_t other = 0; other < stage_.axes.size(); ++other) {
        if (!uses(term.factor, stage_.axes[other].iterator)) continue;
        operand.motions[other].isUsed = true;
        operand.motions[other].isRegular = false;
        dimension.isIrregular = true;
        dimension.terms.push_back({other, 1});
      }
      return;
    }
    Motion& motion = operand.motions[*axis];
    motion.isUsed = true;
    motion.stride += divisor == 0 ? term.coefficient * stride : 0;
    motion.period = std::gcd(motion.period, divisor != 0 ? divisor : modulus);
    dimension.terms.push_back(
        {*axis, std::abs(static_cast<double>(term.coefficient)) / std::max<double>(divisor, 1)});
  }

  void addAccess(std::vector<Operand>& operands, const Buffer& buffer, const std::vector<Expr>& indices) {
    noteType(buffer->type);
    Operand operand{buffer, std::vector<Motion>(stage_.axes.size())};
    std::vector<Expr> shape;
    std::vector<int64_t> offsets;
    // Strides only rank axes, so a huge one may stop growing.
    constexpr int64_t kFar = int64_t{1} << 30;
    int64_t stride = 1;
    for (size_t i = indices.size(); i-- > 0;) {
      hasVectors_ = hasVectors_ || indices[i].type().isVector();
      if (!buffer->strides.empty())
        stride = std::min(buffer->strides[i].constant().value_or(kAssumedExtent), kFar);
      Expr index = withoutClamps(indices[i]);
      Sum sum = asSum(facts_, index);
      operand.dimensions.push_back(
          {.extent = std::max<int64_t>(buffer->shape[i].constant().value_or(kAssumedExtent), 1)});
      for (SumTerm term : sum.terms) {
        term.coefficient = std::clamp(term.coefficient, -kFar / 64, kFar / 64);
        addTerm(term, stride, operand);
      }
      shape.push_back(facts_.simplify(index - sum.constant));
      offsets.insert(offsets.begin(), sum.constant);
      stride = std::min(stride * std::min(operand.dimensions.back().extent, kFar), kFar);
    }
    std::reverse(operand.dimensions.begin(), operand.dimensions.end());
    for (const Pattern& pattern : patterns_) {
      if (pattern.list != &operands || operands[pattern.position].buffer != buffer ||
          !equal(pattern.shape, shape))
        continue;
      Operand& known = operands[pattern.position];
      ++known.accesses;
      for (size_t i = 0; i < offsets.size(); ++i) {
        known.dimensions[i].spread =
            std::max(known.dimensions[i].spread, std::abs(offsets[i] - pattern.offsets[i]));
      }
      return;
    }
    patterns_.push_back({&operands, operands.size(), std::move(shape), std::move(offsets)});
    operands.push_back(std::move(operand));
  }

  struct Pattern {
    const std::vector<Operand>* list;
    size_t position;
    std::vector<Expr> shape;
    std::vector<int64_t> offsets;
  };

  Facts facts_;
  Stage& stage_;
  std::unordered_set<Expr, ExprHash, ExprEqual> seen_;
  std::vector<Pattern> patterns_;
  bool hasVectors_ = false;
};

std::optional<Stage> stageOf(const Function& function, Stmt stmt) {
  std::vector<const For*> loops;
  for (; stmt.as<For>(); stmt = loops.back()->body) loops.push_back(stmt.as<For>());
  const auto* block = stmt.as<Block>();
  if (!block || !block->matches.empty() || loops.size() != block->iters.size()) return std::nullopt;
  Stage stage{.block = block->id,
              .name = block->name,
              .isPrepared = block->annotations.find(kPreparedKey) != nullptr};
  std::vector<Var> loopVars;
  for (const For* loop : loops) loopVars.push_back(loop->var);
  for (const BlockIter& iter : block->iters) {
    auto bound = std::find_if(loops.begin(), loops.end(),
                              [&](const For* loop) { return withoutCasts(iter.binding).same(loop->var); });
    if (bound == loops.end()) return std::nullopt;
    const For& loop = **bound;
    loops.erase(bound);
    std::optional<int64_t> extent = loop.extent.constant();
    if (!loop.min.is(0) || usesAny(loop.extent, loopVars) || !loop.annotations.empty() ||
        extent.value_or(1) < 1)
      return std::nullopt;
    stage.axes.push_back({iter.var, loop.id, extent.value_or(kAssumedExtent), !extent});
  }
  Summarizer summarizer(function, *block, stage);
  if (!summarizer.add(block->body)) return std::nullopt;
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    stage.axes[axis].isReduction = !stage.output().motions[axis].isUsed && stage.axes[axis].extent > 1;
  }
  std::optional<Update> update = matchUpdate(block->body);
  stage.isOrdered = update && !update->commutes;
  if (update && update->ops == std::vector{Op::Add} && update->terms[0].op() == Op::Mul &&
      stage.inputs.size() == 2) {
    std::optional<size_t> left = summarizer.inputFor(update->terms[0][0]);
    std::optional<size_t> right = summarizer.inputFor(update->terms[0][1]);
    if (left && right && left != right) stage.factors = {*left, *right};
  }
  return stage;
}

}  // namespace

std::optional<size_t> Dimension::bareAxis() const {
  return terms.size() == 1 && terms[0].scale == 1 && spread == 0 && !isIrregular
             ? std::optional(terms[0].axis)
             : std::nullopt;
}

int64_t Dimension::sizeOver(const Box& box) const {
  double size = 1.0 + static_cast<double>(spread);
  for (const Term& term : terms) {
    auto steps = static_cast<double>(box[term.axis]);
    size = isIrregular ? size * steps : size + std::floor(term.scale * (steps - 1));
  }
  return static_cast<int64_t>(std::min(size, static_cast<double>(extent)));
}

double Operand::elementsOver(const Box& box) const {
  double elements = 1;
  for (const Dimension& dimension : dimensions) elements *= static_cast<double>(dimension.sizeOver(box));
  return elements;
}

double Operand::runOver(const Box& box) const {
  double run = 1;
  for (const Dimension& dimension : llvm::reverse(dimensions)) {
    if (dimension.isIrregular) break;
    run *= static_cast<double>(dimension.sizeOver(box));
    if (dimension.sizeOver(box) != dimension.extent) break;
  }
  return run;
}

std::optional<size_t> Operand::dimensionOf(size_t axis) const {
  std::optional<size_t> found;
  for (auto [position, dimension] : llvm::enumerate(dimensions)) {
    if (llvm::none_of(dimension.terms, [&](const Dimension::Term& term) { return term.axis == axis; }))
      continue;
    if (found || dimension.bareAxis() != axis) return std::nullopt;
    found = position;
  }
  return motions[axis].isRegular ? found : std::nullopt;
}

std::optional<double> Operand::slideOf(size_t rows, size_t reduced) const {
  for (const Dimension& dimension : dimensions) {
    auto scaleOf = [&](size_t axis) {
      auto term = std::find_if(dimension.terms.begin(), dimension.terms.end(),
                               [&](auto& t) { return t.axis == axis; });
      return term == dimension.terms.end() || dimension.isIrregular ? 0 : term->scale;
    };
    if (scaleOf(rows) != 0 && scaleOf(reduced) != 0) return scaleOf(rows) / scaleOf(reduced);
  }
  return std::nullopt;
}

double Stage::terms() const {
  double terms = 1;
  for (const Axis& axis : axes) terms *= axis.isReduction ? static_cast<double>(axis.extent) : 1;
  return terms;
}

double Stage::reuseOf(const Operand& input) const {
  Box whole = wholeBox();
  return pointsIn(whole) / input.elementsOver(whole);
}

int64_t Stage::reductionStride(const Operand& input) const {
  int64_t stride = 0;
  for (auto [axis, motion] : llvm::zip(axes, input.motions)) {
    int64_t step = std::abs(motion.stride) * input.elementBytes();
    if (axis.isReduction && step != 0 && axis.extent > 4)
      stride = stride == 0 ? step : std::min(stride, step);
  }
  return stride;
}

bool Stage::slides(size_t rows, size_t reduced) const {
  return isReduced(reduced) &&
         llvm::any_of(inputs, [&](const Operand& input) { return input.slideOf(rows, reduced); });
}

bool Stage::isReduction() const {
  return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.isReduction; });
}

Box Stage::wholeBox() const {
  Box box;
  for (const Axis& axis : axes) box.push_back(axis.extent);
  return box;
}

bool Stage::reads(const Buffer& buffer) const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [&](const Operand& input) { return input.buffer == buffer; });
}

std::optional<size_t> Stage::outputAxis() const {
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (output().motions[axis].isContiguous() && axes[axis].extent > 1) return axis;
  }
  return std::nullopt;
}

std::optional<size_t> Stage::stencilAxis() const {
  if (isReduction() || hasConditions) return std::nullopt;
  for (const Operand& input : inputs) {
    for (const Dimension& dimension : llvm::reverse(input.dimensions)) {
      if (dimension.spread == 0 || dimension.spread > kWidestStencil || dimension.terms.size() != 1) continue;
      size_t axis = dimension.terms[0].axis;
      if (dimension.terms[0].scale <= static_cast<double>(dimension.spread) && axis != outputAxis())
        return axis;
    }
  }
  return std::nullopt;
}

int64_t Stage::stencilRows() const { return operations <= 32 ? 8 : 4; }

double pointsIn(const Box& box) { return std::accumulate(box.begin(), box.end(), 1.0, std::multiplies<>()); }

Nest summarize(const Function& function, const Stmt& nest) {
  BufferUses uses = bufferUses(nest);
  return {nest, stageOf(function, nest), std::move(uses.reads), std::move(uses.writes)};
}

std::vector<Nest> summarize(const Function& function) {
  std::vector<Nest> nests;
  if (const auto* root = function.body.as<Block>()) {
    for (const Stmt& stmt : statementsOf(root->body)) nests.push_back(summarize(function, stmt));
  }
  return nests;
}

}  // namespace tirc::autos
