#include <fmt/format.h>

#include "tirc/ir/interpreter/program.h"

namespace tirc::interpreter {
namespace {

/// The place of a lane that touches no memory.
constexpr int64_t kNowhere = -1;
constexpr size_t kNeverKnown = SIZE_MAX;

bool loadsTarget(const Expr& expr, const Store& store) {
  const auto* load = expr.as<Load>();
  return load != nullptr && load->buffer == store.buffer && equal(load->indices(), store.indices);
}

bool belongsToFold(const Expr& expr, Op op) {
  return expr.op() == op || (op == Op::Add && (expr.op() == Op::Sub || expr.op() == Op::MulAdd));
}

}  // namespace

Program::Access Program::compileAccess(const Buffer& buffer, const std::vector<Expr>& indices,
                                       const Expr& mask, Span span) {
  return {buffer, views_.at(buffer), compile(indices), mask ? &compile(mask) : nullptr, span};
}

/// The place of one lane. Doubt about the indices or the mask goes into `tolerance`.
int64_t Program::locate(const Access& access, int lane, double& tolerance, bool marksNeed) {
  const auto known = [&](Value value) {
    if (value.tolerance != 0) {
      requireWritten(value.tolerance, access.span, "chooses an element here");
      tolerance = kUnbounded;
    }
    return value.number.integer;
  };
  if (access.mask != nullptr && known((*access.mask)(lane)) == 0) return kNowhere;
  const DType type = access.buffer->type;
  const int indexLane = type.isVector() ? lane / type.lanes : lane;
  const View& view = *access.view;
  std::vector<std::vector<bool>>& needed = view.memory->needed;
  int64_t element = 0;
  for (size_t axis = 0; axis < access.indices.size(); ++axis) {
    const int64_t index = known((*access.indices[axis])(indexLane));
    if (index < view.axes[axis].begin || index >= view.axes[axis].end) return refuseAccess(access, lane);
    element += index * view.axes[axis].stride;
    if (!marksNeed || needed.empty() || needed[axis][index]) continue;
    // What the survey missed follows from data or from a recurrence, and would otherwise grow by one index a
    // run.
    if (pass_ == Pass::Sample) needed[axis].assign(needed[axis].size(), true);
    needed[axis][index] = true;
    needsGrew_ = true;
  }
  const int64_t laneBytes = type.element().bytes();
  const int64_t place =
      view.firstPlace + (element * type.lanes + (type.isVector() ? lane % type.lanes : 0)) * laneBytes;
  return place >= 0 && place + laneBytes <= view.memory->bytes() ? place : refuseAccess(access, lane);
}

std::string Program::elementText(const Access& access, int lane) const {
  std::vector<int64_t> indices;
  for (const Node* index : access.indices)
    indices.push_back((*index)(lane / access.buffer->type.lanes).number.integer);
  return fmt::format("{}[{}]", access.buffer->name,
                     indices.empty() ? "()" : fmt::to_string(fmt::join(indices, ", ")));
}

int64_t Program::refuseAccess(const Access& access, int lane) const {
  if (isGuessing()) return kNowhere;
  std::vector<int64_t> shape;
  for (const View::Axis& axis : access.view->axes) shape.push_back(axis.extent);
  const Buffer& owner = access.view->memory->owner();
  throw error("out-of-range", "`{}` is out of range", elementText(access, lane))
      .at(function_.locate(access.span),
          fmt::format("`{}` has shape {}{}", access.buffer->name, shapeText(shape),
                      owner == access.buffer ? "" : " and must stay inside `" + owner->name + "`"));
}

// Copying unwritten memory is harmless, and caches do it at their edges. So the value is only marked, and the
// error waits until it decides something.
double Program::markUnwritten(const Access& access, int lane) {
  if (isGuessing()) return 0;
  size_t number = 0;
  while (number < unwrittenReads_.size() && unwrittenReads_[number].access != &access) ++number;
  if (number == unwrittenReads_.size()) {
    std::string element = elementText(access, lane);
    unwrittenReads_.push_back({&access, std::move(element)});
  }
  return -1.0 - static_cast<double>(number);
}

void Program::requireWritten(double tolerance, Span use, std::string_view purpose) const {
  if (tolerance >= 0 || isGuessing()) return;
  const UnwrittenRead& read = unwrittenReads_.at(static_cast<size_t>(-1 - tolerance));
  throw error("unwritten-read", "`{}` is read before anything has written it", read.element)
      .at(function_.locate(read.access->span), "read here")
      .at(function_.locate(use), fmt::format("what was read {}", purpose));
}

// Threads that copy a shared cache out together each copy all of it, and only the last finds it complete. So
// the error waits for the end of the run.
void Program::noteOutput(const Access& access, int64_t place, Value value) {
  const NodeId owner = access.view->memory->owner()->id;
  unwrittenOutputs_.erase(
      unwrittenOutputs_.lower_bound({owner, place}),
      unwrittenOutputs_.lower_bound({owner, place + access.buffer->type.element().bytes()}));
  if (value.isUnwritten()) unwrittenOutputs_[{owner, place}] = {value.tolerance, access.span};
}

const Node& Program::compileLoad(const Load& load) {
  return closure([this, access = compileAccess(load.buffer, load.indices(), load.mask(), load.span),
                  type = load.type.element(), isVector = load.type.isVector()](int anyLane) {
    const int lane = isVector ? anyLane : 0;
    double doubt = 0;
    const int64_t place = locate(access, lane, doubt, true);
    if (place == kNowhere) return Value{{}, doubt};
    const Memory& memory = *access.view->memory;
    if (!memory.isWritten(place, type)) return Value{{}, markUnwritten(access, lane)};
    const Value value = memory.read(place, type);
    return doubt == 0 ? value : Value{value.number, doubt};
  });
}

/// Whether `expr` folds something into the element that `store` writes, by `op` alone.
bool Program::accumulates(const Expr& expr, const Store& store, Op op, int depth) const {
  constexpr int kMaxBindings = 4;
  if (expr.kind() == ExprKind::Var) {
    const auto found = variables_.find(Var::from(expr));
    return depth < kMaxBindings && found != variables_.end() && found->second.definition &&
           accumulates(found->second.definition, store, op, depth + 1);
  }
  if (!belongsToFold(expr, op)) return loadsTarget(expr, store);
  if (expr.op() == Op::MulAdd) return accumulates(expr[2], store, op, depth);
  return accumulates(expr[0], store, op, depth) || accumulates(expr[1], store, op, depth);
}

/// Evaluates an accumulation as it is written, and adds its terms to `sum` in place of giving a tolerance.
const Node& Program::compileSum(const Expr& expr, const Store& store, Sum* sum) {
  const DType type = expr.type().element();
  if (expr.op() == Op::MulAdd) {
    return compileSum(call(Op::Add, expr.type(), {call(Op::Mul, expr.type(), {expr[0], expr[1]}), expr[2]}),
                      store, sum);
  }
  if (belongsToFold(expr, Op::Add)) {
    return closure([&left = compileSum(expr[0], store, sum), &right = compileSum(expr[1], store, sum), type,
                    sign = expr.op() == Op::Sub ? -1.0 : 1.0](int lane) {
      const double first = left(lane).number.real;
      return Value{{.real = roundFloat(first + sign * right(lane).number.real, type)}};
    });
  }
  if (loadsTarget(expr, store)) {
    const Load& load = *expr.as<Load>();
    return closure(
        [=, this, access = compileAccess(load.buffer, load.indices(), load.mask(), load.span)](int lane) {
          double doubt = 0;
          const int64_t place = locate(access, lane, doubt, true);
          const Memory& memory = *access.view->memory;
          if (place == kNowhere || !memory.isWritten(place, type)) {
            sum->add(Value{{}, place == kNowhere ? doubt : markUnwritten(access, lane)});
            return Value{};
          }
          sum->add(memory.sumAt(place, type));
          return Value{readNumber(type, memory.array().data() + place)};
        });
  }
  if (expr.kind() == ExprKind::Var && accumulates(expr, store, Op::Add)) {
    return closure([&terms = compileSum(variables_.at(Var::from(expr)).definition, store, sum),
                    &bound = compile(expr)](int lane) {
      terms(lane);
      return bound(lane);
    });
  }
  return closure([sum, &term = compile(expr)](int lane) {
    const Value value = term(lane);
    sum->add(value);
    return value;
  });
}

const Node& Program::compileStore(const Store& store) {
  struct Lane {
    int64_t place = kNowhere;
    Value value;
    Sum sum;
  };
  const DType type = store.value.type().element();
  const bool mayReorder = tracksTolerances_ && type.isFloat() && !loadsTarget(store.value, store);
  Sum* sum = mayReorder && accumulates(store.value, store, Op::Add) ? &sums_.emplace_back() : nullptr;
  const bool isProduct = mayReorder && accumulates(store.value, store, Op::Mul);
  const Node& value = sum != nullptr ? compileSum(store.value, store, sum) : compile(store.value);
  Memory& memory = memoryOf(store.buffer);
  memory.isStoredTo = true;
  recordDemand(store);
  return closure([=, this, &value, &memory,
                  access = compileAccess(store.buffer, store.indices, store.mask, store.span),
                  lanes = std::make_shared<std::vector<Lane>>(store.value.type().lanes)](int) {
    ++steps_;
    // Every lane reads before any lane writes.
    int number = 0;
    for (Lane& lane : *lanes) {
      double doubt = 0;
      lane.place = locate(access, number, doubt, false);
      if (doubt != 0) memory.loseTrack();
      if (lane.place != kNowhere) lane.value = value(number);
      if (sum != nullptr) lane.sum = std::exchange(*sum, {});
      ++number;
    }
    if (pass_ == Pass::Survey) return Value{};
    for (Lane& lane : *lanes) {
      if (lane.place == kNowhere) continue;
      if (sum != nullptr) lane.value.tolerance = lane.sum.tolerance(type);
      if (memory.isParameter() && (lane.value.isUnwritten() || !unwrittenOutputs_.empty()))
        noteOutput(access, lane.place, lane.value);
      if (sum != nullptr) {
        memory.writeSum(lane.place, type, lane.value.number, lane.sum);
        longestSum_ = std::max(longestSum_, lane.sum.terms() * std::sqrt(2 * formatOf(type).roundoff));
        continue;
      }
      if (isProduct && !lane.value.isUnwritten() && std::isfinite(lane.value.number.real)) {
        lane.value.tolerance += roundingSlack(std::fabs(lane.value.number.real), type);
      }
      memory.write(lane.place, type, lane.value);
    }
    return Value{};
  });
}

size_t Program::levelOf(const Expr& expr) const {
  if (expr.kind() == ExprKind::Load || expr.op() == Op::Let || expr.type().isVector()) return kNeverKnown;
  if (expr.kind() == ExprKind::Var) {
    const auto found = variables_.find(Var::from(expr));
    return found == variables_.end() ? kNeverKnown : found->second.level;
  }
  size_t level = 1;
  for (const Expr& operand : expr.operands()) level = std::max(level, levelOf(operand));
  return level;
}

void Program::recordDemand(const Store& store) {
  if (!tracksTolerances_) return;
  const Memory& memory = memoryOf(store.buffer);
  Demand demand{&memory, {}};
  // Loops outside the allocation need the store only for the sake of some other one.
  for (size_t depth = allocationDepths_.at(memory.owner()); depth < loops_.size(); ++depth) {
    Loop& loop = loops_[depth];
    for (size_t axis = 0; axis < store.indices.size() && memory.owner() == store.buffer; ++axis) {
      if (levelOf(store.indices[axis]) != depth + 1) continue;
      inlinesIterators_ = true;
      demand.indices.emplace_back(axis, &compile(store.indices[axis]));
      inlinesIterators_ = false;
      loop.fixesAnIndex = true;
    }
    loop.alwaysNeeded |= demand.indices.empty();
    loop.demands.push_back(demand);
  }
}

bool Program::isNeeded(const Loop& loop) {
  return std::any_of(loop.demands.begin(), loop.demands.end(), [](const Demand& demand) {
    const std::vector<std::vector<bool>>& needed = demand.memory->needed;
    // An index out of range counts as needed, so that the store can be refused if it really runs.
    return needed.empty() ||
           std::all_of(demand.indices.rbegin(), demand.indices.rend(), [&](const auto& entry) {
             const auto index = static_cast<uint64_t>((*entry.second)().number.integer);
             return index >= needed[entry.first].size() || needed[entry.first][index];
           });
  });
}

}  // namespace tirc::interpreter
