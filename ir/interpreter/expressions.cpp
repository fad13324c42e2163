#include <cstring>

#include "tirc/ir/interpreter/program.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc::interpreter {
namespace {

/// The operator that a C or LLVM maths function is, from a name such as "expf" or "llvm.sqrt.f32".
std::optional<Op> mathsFunctionNamed(std::string_view name) {
  if (name.starts_with("llvm.")) name = name.substr(5, name.find('.', 5) - 5);
  // C's `round` takes ties away from zero, unlike ours.
  if (name.starts_with("round")) return std::nullopt;
  std::optional<Op> op = findOp(name);
  if (!op && name.ends_with('f')) op = findOp(name.substr(0, name.size() - 1));
  return op && isMaths(*op) ? op : std::nullopt;
}

Expr widened(const Expr& vector, DType type) {
  return call(Op::Cast, type.withLanes(vector.type().lanes), {vector});
}

}  // namespace

Value* Program::declare(const Var& var, const Expr& definition, bool isIterator) {
  Value* slot = slots_.emplace_back(var.type().lanes).data();
  variables_[var] = {slot, isIterator ? levelOf(definition) : loops_.size() + 1, definition, isIterator};
  return slot;
}

std::vector<const Node*> Program::compile(const std::vector<Expr>& exprs) {
  std::vector<const Node*> nodes;
  for (const Expr& expr : exprs) nodes.push_back(&compile(expr));
  return nodes;
}

// A scalar gives its one value for any lane, so it needs no broadcast where it stands beside a vector.
const Node& Program::compile(const Expr& expr) {
  const auto constant = [&](Number number) -> const Node& {
    return closure([number](int) { return Value{number}; });
  };
  switch (expr.kind()) {
    case ExprKind::IntImm: return constant({expr.as<IntImm>()->value});
    case ExprKind::FloatImm: return constant({.real = expr.as<FloatImm>()->value});
    case ExprKind::StringImm:
    case ExprKind::BufferData: return constant({});
    case ExprKind::Load: return compileLoad(*expr.as<Load>());
    case ExprKind::Call: return compileCall(expr);
    case ExprKind::Var: break;
  }
  const auto found = variables_.find(Var::from(expr));
  if (found == variables_.end()) {
    return closure([name = Var::from(expr).name()](int) -> Value {
      throw error("cannot-interpret", "nothing gives `{}` a value", name);
    });
  }
  if (inlinesIterators_ && found->second.isIterator) return compile(found->second.definition);
  const Value* slot = found->second.slot;
  if (expr.type().isVector()) return closure([slot](int lane) { return slot[lane]; });
  return closure([slot](int) { return *slot; });
}

const Node& Program::compileCall(const Expr& expr) {
  const DType type = expr.type();
  switch (expr.op()) {
    case Op::Select:
    case Op::IfThenElse: return compileChoice(expr);
    case Op::Let: return compileLet(expr);
    case Op::Shuffle: return compileShuffle(expr);
    case Op::Reinterpret: return compileReinterpret(expr);
    case Op::Broadcast:
      return closure([&value = compile(expr[0]), lanes = expr[0].type().lanes](int lane) {
        return value(lane % lanes);
      });
    case Op::Ramp:
      return closure([&base = compile(expr[0]), &stride = compile(expr[1]), type](int lane) {
        const Value first = base();
        const Value step = stride();
        return Value{{wrap(first.number.integer + static_cast<uint64_t>(lane) * step.number.integer, type)},
                     eitherUnbounded(first.tolerance, step.tolerance)};
      });
    case Op::MulAdd:
      return compileOperation(Op::Add, type, {call(Op::Mul, type, {expr[0], expr[1]}), expr[2]});
    case Op::ReduceAdd: return compileReduction(Op::Add, expr[0], type.lanes);
    case Op::ReduceMul: return compileReduction(Op::Mul, expr[0], type.lanes);
    case Op::ReduceMin: return compileReduction(Op::Min, expr[0], type.lanes);
    case Op::ReduceMax: return compileReduction(Op::Max, expr[0], type.lanes);
    case Op::WideningDot: {
      const Expr left = widened(expr[1], type);
      const Expr products = call(Op::Mul, left.type(), {left, widened(expr[2], type)});
      return compileOperation(Op::Add, type, {expr[0], call(Op::ReduceAdd, type, {products})});
    }
    case Op::Undef: return closure([](int) { return Value{{}, kUnbounded}; });
    // Only foreign code could use a pointer, and that never runs here.
    case Op::AddressOf:
    case Op::AccessPtr:
    case Op::TypeAnnotation:
    case Op::Prefetch: return closure([](int) { return Value{}; });
    case Op::Assume:
      // What is assumed of memory is mostly padding that nothing reads, so only sizes and indices are
      // checked.
      return closure(
          [this, claim = expr[0], &holds = compile(readsMemory(expr[0]) ? boolImm(true) : expr[0])](int) {
            const Value value = holds();
            if (value.number.integer != 0 || value.tolerance != 0 || isGuessing()) return Value{};
            throw error("kernel-failed", "the kernel assumes that `{}`, which is false", toText(claim));
          });
    case Op::Return:
      for (Loop& loop : loops_) loop.alwaysNeeded = true;
      return closure([this, &status = compile(expr[0])](int) -> Value {
        const int64_t code = status().number.integer;
        if (isGuessing()) return {};
        if (code != 0) throw error("kernel-failed", "the kernel returned the status {}", code);
        throw Stop{};
      });
    case Op::CallExtern:
    case Op::CallPureExtern:
    case Op::CallLlvm:
    case Op::CallPureLlvm:
    case Op::LoadMatrix:
    case Op::MmaStore:
    case Op::Unknown: return compileForeignCall(expr);
    default: return compileOperation(expr.op(), type, expr.operands());
  }
}

const Node& Program::compileOperation(Op op, DType type, const std::vector<Expr>& operands) {
  const Operation operation{op, type.element(), operands[0].type().element()};
  const bool tracks = tracksTolerances_;
  const std::vector<const Node*> nodes = compile(operands);
  // Index arithmetic is most of any program, so the common case of it avoids the general dispatch.
  const auto integerOperation = [&](auto apply) -> const Node& {
    return closure([=, &left = *nodes[0], &right = *nodes[1]](int lane) {
      const std::array values{left(lane), right(lane)};
      if (values[0].tolerance != 0 || values[1].tolerance != 0) return evaluate(operation, values, tracks);
      return Value{{wrap(apply(static_cast<uint64_t>(values[0].number.integer),
                               static_cast<uint64_t>(values[1].number.integer)),
                         operation.result)}};
    });
  };
  if (!operation.operand.isFloat()) {
    switch (op) {
      case Op::Add: return integerOperation(std::plus{});
      case Op::Sub: return integerOperation(std::minus{});
      case Op::Mul: return integerOperation(std::multiplies{});
      case Op::Eq: return integerOperation(std::equal_to{});
      case Op::And: return integerOperation(std::bit_and{});
      default: break;
    }
  }
  if (nodes.size() == 2) {
    return closure([=, &left = *nodes[0], &right = *nodes[1]](int lane) {
      return evaluate(operation, std::array{left(lane), right(lane)}, tracks);
    });
  }
  return closure([=](int lane) {
    std::array<Value, Operation::kMaxOperands> values;
    for (size_t i = 0; i < nodes.size(); ++i) values[i] = (*nodes[i])(lane);
    return evaluate(operation, std::span(values).first(nodes.size()), tracks);
  });
}

const Node& Program::compileChoice(const Expr& expr) {
  const bool isEager = expr.op() == Op::Select;
  return closure([this, isEager, nodes = compile(expr.operands()), type = expr.type().element()](int lane) {
    const Value condition = (*nodes[0])(lane);
    const bool holds = condition.number.integer != 0;
    Value chosen = (*nodes[holds ? 1 : 2])(lane);
    Value other{{}, kUnbounded};
    if (isEager || pass_ == Pass::Survey) other = (*nodes[holds ? 2 : 1])(lane);
    if (condition.isUnwritten()) return Value{chosen.number, condition.tolerance};
    if (condition.tolerance > 0 && !chosen.isUnwritten()) {
      chosen.tolerance = std::max(chosen.tolerance,
                                  distance(type, chosen.number, other.number) + std::fabs(other.tolerance));
    }
    return chosen;
  });
}

const Node& Program::compileLet(const Expr& expr) {
  const Node& binding = compileBinding(Var::from(expr[0]), expr[1], false);
  // All lanes of one statement share the binding, and no statement runs twice within a step.
  int64_t& boundAt = slots_.emplace_back(1, Value{{-1}})[0].number.integer;
  return closure([this, &binding, &boundAt, &body = compile(expr[2])](int lane) {
    if (std::exchange(boundAt, steps_) != steps_) binding();
    return body(lane);
  });
}

const Node& Program::compileShuffle(const Expr& expr) {
  std::vector<std::pair<const Node*, int>> joined;
  for (const Expr& operand : expr.operands()) {
    const Node& node = compile(operand);
    for (int lane = 0; lane < operand.type().lanes; ++lane) joined.emplace_back(&node, lane);
  }
  std::vector<std::pair<const Node*, int>> picked;
  for (const int position : expr.as<Call>()->selection) picked.push_back(joined.at(position));
  return closure([picked = std::move(picked)](int lane) {
    const auto& [node, source] = picked[picked.size() > 1 ? lane : 0];
    return (*node)(source);
  });
}

const Node& Program::compileReinterpret(const Expr& expr) {
  const DType from = expr[0].type().element();
  const DType to = expr.type().element();
  return closure([&operand = compile(expr[0]), from, to, isVector = expr.type().isVector()](int lane) {
    const int64_t begin = isVector ? lane * to.bytes() : 0;
    std::array<std::byte, 16> bytes{};
    double tolerance = 0;
    for (int64_t offset = 0; offset < to.bytes(); offset += from.bytes()) {
      const Value part = operand(static_cast<int>((begin + offset) / from.bytes()));
      writeNumber(from, bytes.data() + offset, part.number);
      // A NaN's sign and payload are not specified.
      const bool isNan = from.isFloat() && std::isnan(part.number.real);
      tolerance = eitherUnbounded(tolerance, isNan && part.tolerance == 0 ? kUnbounded : part.tolerance);
    }
    return Value{readNumber(to, bytes.data() + begin % from.bytes()), tolerance};
  });
}

const Node& Program::compileReduction(Op op, const Expr& vector, int lanes) {
  const DType type = vector.type().element();
  const bool isReordered = tracksTolerances_ && type.isFloat();
  return closure([=, this, &operand = compile(vector), run = vector.type().lanes / lanes](int lane) {
    const int first = lanes > 1 ? lane * run : 0;
    Value total;
    Sum sum;
    for (int i = 0; i < run; ++i) {
      const Value term = operand(first + i);
      total = i == 0 ? term : evaluate({op, type, type}, std::array{total, term}, tracksTolerances_);
      if (!isReordered || total.isUnwritten()) continue;
      if (op == Op::Add) sum.add(term);
      if (op == Op::Mul) total.tolerance += roundingSlack(std::fabs(total.number.real), type);
    }
    if (isReordered && op == Op::Add && !total.isUnwritten()) total.tolerance = sum.tolerance(type);
    return total;
  });
}

const Node& Program::compileForeignCall(const Expr& expr) {
  const std::vector<Expr>& operands = expr.operands();
  std::string name(opInfo(expr.op()).name);
  if (expr.op() == Op::Unknown) {
    name = expr.as<Call>()->name;
  } else if (const auto* callee = operands.empty() ? nullptr : operands[0].as<StringImm>()) {
    name = callee->value;
    std::vector<Expr> arguments;
    std::copy_if(operands.begin(), operands.end(), std::back_inserter(arguments),
                 [](const Expr& operand) { return operand.type().isFloat(); });
    const std::optional<Op> op = mathsFunctionNamed(name);
    if (op && expr.type().isFloat() && opInfo(*op).arity == std::ssize(arguments))
      return compileOperation(*op, expr.type(), arguments);
  }
  return closure([this, name](int) -> Value {
    throw error("cannot-interpret", "the interpreter does not know what `{}` does", name)
        .at(function_.locate(function_.span), "called in this function");
  });
}

}  // namespace tirc::interpreter
