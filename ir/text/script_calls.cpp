// The `T.*` functions that give an expression.

#include <algorithm>
#include <limits>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/expr_printer.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"

namespace tirc::python {
namespace {

/// A call without the `dtype=` and `span=` that any of TVM's functions may be given.
struct Use {
  std::string_view name;
  Call call;
  std::optional<DType> type;

  Use(std::string_view name, const Call& whole) : name(name), call{whole.evaluator, {}, whole.location} {
    for (const Argument& argument : whole.arguments) {
      if (argument.keyword == "dtype" && !argument.value.isNone()) type = argument.value.toType();
      if (argument.keyword != "dtype" && argument.keyword != "span") call.arguments.push_back(argument);
    }
  }

  /// The values of exactly these arguments.
  std::vector<Value> values(const std::vector<std::string_view>& names) const {
    std::vector<Value> result;
    for (const Argument* given : call.bind(fmt::format("T.{}", name), names, names.size())) {
      result.push_back(given->value);
    }
    return result;
  }

  /// The type, which is the argument at `position` unless `dtype=` gave it.
  DType takeType(size_t position = 0) {
    if (type) return *type;
    if (position >= call.positionalCount()) throw error("bad-argument", "`T.{}` needs a dtype", name);
    type = call.arguments[position].value.toType();
    call.arguments.erase(call.arguments.begin() + static_cast<ptrdiff_t>(position));
    return *type;
  }

  /// All the arguments, in which a buffer stands for its pointer. With `carriesKeywords`, `name=value` is
  /// an unknown call to "name=".
  std::vector<Expr> operands(bool carriesKeywords = false) const {
    std::vector<Expr> result;
    for (const Argument& argument : call.arguments) {
      if (!argument.keyword.empty() && !carriesKeywords) {
        throw error("bad-argument", "tirc takes the arguments of `T.{}` by position only", name)
            .at({call.location.source, argument.span});
      }
      const auto* buffer = argument.value.as<Buffer>();
      Expr operand = buffer ? bufferData(*buffer) : argument.value.toExpr();
      result.push_back(argument.keyword.empty()
                           ? operand
                           : unknownCall(identifierFor(argument.keyword) + "=", kVoid, {operand}));
    }
    return result;
  }
};

using Handler = Expr (*)(Use&);

Expr exact(Op op, const Expr& operand) { return tirc::call(op, operand.type(), {operand}); }

Expr number(const Value& value) { return promote(value, value).first; }

Expr asFloat(const Value& value) {
  Expr operand = number(value);
  return operand.type().isFloat() ? operand : cast(kFloat32.withLanes(operand.type().lanes), operand);
}

/// `T.int8(3)`, `T.float32("inf")`, or a cast.
Expr construct(DType type, const Value& value) {
  if (value.as<std::string>() && type.isFloat()) {
    double real = 0;
    if (!llvm::to_float(value.toString(), real))
      throw error("wrong-type", "\"{}\" is not a number", value.toString());
    return convert({real}, type);
  }
  const auto* integer = value.as<int64_t>();
  if (integer && type.isInteger() &&
      (wrapToType(*integer, type) != *integer || (type.isUnsigned() && *integer < 0))) {
    throw error("wrong-type", "{} does not fit in {}", *integer, type.element().name());
  }
  return convert(value, type);
}

Expr infinity(DType type) {
  if (!type.isFloat()) throw error("wrong-type", "{} has no infinity", type.name());
  return convert({std::numeric_limits<double>::infinity()}, type);
}

Expr isNan(const Expr& x) {
  DType type = kBool.withLanes(x.type().lanes);
  return x.type().isFloat() ? tirc::call(Op::IsNan, type, {x}) : constantOf(0, type);
}

Expr classify(Use& use) {
  Expr x = asFloat(use.values({"x"})[0]);
  return binary(use.name == "isinf" ? Op::Eq : Op::Lt, exact(Op::Abs, x), infinity(x.type()));
}

Expr extremeValue(Use& use) {
  DType type = use.takeType();
  use.values({});
  convert({int64_t{0}}, type);
  return use.name == "infinity"    ? infinity(type)
         : use.name == "min_value" ? lowestValue(type)
                                   : highestValue(type);
}

Expr logical(Use& use) {
  bool isAll = use.name == "all";
  Expr result = boolImm(isAll);
  for (const Expr& operand : use.operands()) {
    result = makeBinary(isAll ? Op::And : Op::Or, {result}, {operand});
    checkSize(result);
  }
  return result;
}

Expr typedConstant(Use& use) {
  DType type = use.takeType();
  return construct(type, use.values({"value"})[0]);
}

Expr maskedLoad(Use& use) {
  use.takeType();
  std::vector<Argument>& given = use.call.arguments;
  if (given.size() < 3 || !given.front().value.as<Buffer>()) {
    throw error("bad-argument", "`T.masked_load` takes a dtype, a buffer, its indices and a mask");
  }
  std::vector<Expr> indices;
  for (size_t index = 1; index + 1 < given.size(); ++index) indices.push_back(toIndex(given[index].value));
  return makeLoad(*given.front().value.as<Buffer>(), std::move(indices), toCondition(given.back().value),
                  use.call.location.span);
}

Expr bufferLoad(Use& use) {
  std::vector<Value> given = use.values({"buffer", "indices"});
  if (!given[0].as<Buffer>()) throw expected("a buffer", given[0]);
  return makeLoad(*given[0].as<Buffer>(), toIndices(given[1]), {}, use.call.location.span);
}

/// `T.call_intrin("float32", "tir.exp", x)` is `T.exp(x)`.
Expr callIntrinsic(Use& use) {
  DType type = use.takeType();
  std::vector<Expr> operands = use.operands();
  if (operands.empty()) throw error("bad-argument", "`T.call_intrin` needs the intrinsic's name");
  std::string_view name = llvm::StringRef(use.call.arguments[0].value.toString()).split('.').second;
  if (!findOp(name)) {
    operands.insert(operands.begin(), stringImm(type.name()));
    return unknownCall("call_intrin", type, std::move(operands));
  }
  Call inner{
      use.call.evaluator, {use.call.arguments.begin() + 1, use.call.arguments.end()}, use.call.location};
  inner.arguments.push_back({"dtype", {type.name()}, {}});
  return callScriptFunction(name, inner, [] { return std::vector<std::string>(); }).toExpr();
}

std::string jsonOf(const AttrValue& value) {
  std::vector<std::string> parts;
  if (const auto* entries = value.as<Annotations>()) {
    for (const auto& entry : entries->entries())
      parts.push_back(quoted(entry.key) + ": " + jsonOf(entry.value));
    return "{" + llvm::join(parts, ", ") + "}";
  }
  if (const auto* items = value.as<std::vector<AttrValue>>()) {
    for (const AttrValue& item : *items) parts.push_back(jsonOf(item));
    return "[" + llvm::join(parts, ", ") + "]";
  }
  if (const auto* text = value.as<std::string>()) return quoted(*text);
  if (const auto* real = value.as<double>()) return floatText(*real);
  if (const auto* flag = value.as<bool>()) return *flag ? "true" : "false";
  return value.integer() ? std::to_string(*value.integer()) : "null";
}

/// Carried for TVM, which takes a target's dict as JSON text too.
Expr target(Use& use) {
  std::vector<Expr> operands;
  for (const Argument* given : use.call.bind("T.target", {"target_config", "host"}, 1)) {
    if (given)
      operands.push_back(given->value.dict() ? stringImm(jsonOf(given->value.toAttribute()))
                                             : given->value.toExpr());
  }
  return unknownCall("target", kVoid, std::move(operands));
}

/// The functions that are written in terms of operators.
const llvm::StringMap<Handler>& derivedFunctions() {
  static const llvm::StringMap<Handler> kTable = {
      {"all", logical},
      {"any", logical},
      {"BufferLoad", bufferLoad},
      {"call_intrin", callIntrinsic},
      {"cast",
       [](Use& use) {
         DType type = use.takeType(1);
         Value value = use.values({"value"})[0];
         return convert(value, type.isVector() ? type : type.withLanes(value.toExpr().type().lanes));
       }},
      {"ceildiv",
       [](Use& use) {
         std::vector<Value> given = use.values({"lhs", "rhs"});
         Expr sum = makeBinary(Op::Sub, {makeBinary(Op::Add, given[0], given[1])}, {int64_t{1}});
         return makeBinary(Op::FloorDiv, {sum}, given[1]);
       }},
      {"const",
       [](Use& use) {
         if (!use.type && use.call.arguments.size() == 1) return use.values({"value"})[0].toExpr();
         DType type = use.takeType(1);
         return construct(type, use.values({"value"})[0]);
       }},
      {"FloatImm", typedConstant},
      {"fma",
       [](Use& use) {
         std::vector<Value> given = use.values({"x", "y", "z"});
         return makeBinary(Op::Add, {makeBinary(Op::Mul, given[0], given[1])}, given[2]);
       }},
      {"infinity", extremeValue},
      {"IntImm", typedConstant},
      {"isfinite", classify},
      {"isinf", classify},
      {"likely", [](Use& use) { return use.values({"cond"})[0].toExpr(); }},
      // The name serves in place of LLVM's number, which changes between releases.
      {"llvm_lookup_intrinsic_id", [](Use& use) { return stringImm(use.values({"name"})[0].toString()); }},
      {"masked_load", maskedLoad},
      {"max_value", extremeValue},
      {"min_value", extremeValue},
      {"StringImm", [](Use& use) { return stringImm(use.values({"value"})[0].toString()); }},
      {"target", target},
  };
  return kTable;
}

Expr oneOperand(Op op, const Value& value) {
  if (op == Op::Not) return exact(op, toCondition(value));
  Expr x = number(value);
  if (op == Op::IsNan) return isNan(x);
  if (!isMaths(op)) return x.type().isFloat() ? throw expected("an integer", value) : exact(op, x);
  if (x.type().isFloat()) return exact(op, x);
  if (op == Op::Abs && x.type().isSigned()) return select(ge(x, 0), x, 0 - x);
  return op <= Op::Round ? x : exact(op, asFloat(value));
}

Expr twoOperands(Op op, Use& use) {
  bool usesXY = use.call.keyword("x") || use.call.keyword("y");
  std::vector<Value> given = use.values({usesXY ? "x" : "a", usesXY ? "y" : "b"});
  if (isMaths(op)) {
    auto [a, b] = promote(given[0], given[1]);
    return tirc::call(op, asFloat({a}).type(), {asFloat({a}), asFloat({b})});
  }
  // Capitalised constructors build the very node that they name, which the printer relies on.
  bool folds = llvm::isLower(use.name.front()) && op < Op::BitAnd;
  return makeBinary(op, given[0], given[1], folds);
}

Expr conversion(Op op, Use& use) {
  DType type = use.takeType();
  Value value = use.values({"value"})[0];
  Expr operand = value.as<double>() && type == kFloat64 ? convert(value, type) : value.toExpr();
  if (op == Op::Reinterpret) return tirc::call(op, type, {operand});
  if (!type.isVector()) type = type.withLanes(operand.type().lanes);
  convert({operand}, type);
  return broadcast(tirc::call(op, type.withLanes(operand.type().lanes), {operand}), type.lanes);
}

Expr shuffleLanes(Use& use) {
  std::vector<Value> given = use.values({"vectors", "indices"});
  std::vector<Expr> vectors;
  std::vector<int> selection;
  for (const Value& vector : use.call.evaluator.itemsOf(given[0])) vectors.push_back(number(vector));
  for (const Value& lane : use.call.evaluator.itemsOf(given[1])) {
    selection.push_back(static_cast<int>(std::clamp<int64_t>(lane.toInteger(), -1, INT32_MAX)));
  }
  int lanes = checkedLanes(static_cast<int64_t>(vectors.empty() ? 0 : selection.size()));
  Expr padding =
      shufflePadding(std::span(vectors).first(vectors.size() - 1), vectors.front().type().withLanes(lanes));
  bool isPadded = vectors.size() > 1 && equal(padding, vectors.back());
  if (isPadded && std::ranges::max(selection) < lanes - padding.type().lanes) vectors.pop_back();
  return shuffle(std::move(vectors), std::move(selection));
}

/// `T.Let(body, where={variable: value})`, and the older `T.let(variable, value, body)`.
Expr letExpression(Use& use) {
  bool isOld = use.call.arguments.size() == 3;
  std::vector<Value> given = isOld ? use.values({"var", "value", "body"}) : use.values({"expr", "where"});
  if (!isOld && !given[1].dict()) throw expected("a dict of variables and values", given[1]);
  std::vector<Value> variables = isOld ? std::vector{given[0]} : given[1].dict()->keys;
  std::vector<Value> values = isOld ? std::vector{given[1]} : given[1].dict()->values;
  Expr body = given[isOld ? 2 : 0].toExpr();
  for (size_t index = variables.size(); index-- > 0;) {
    Expr variable = variables[index].toExpr();
    if (!variable.as<VarNode>()) throw expected("a variable", variables[index]);
    body = tirc::call(Op::Let, body.type(), {variable, convert(values[index], variable.type()), body});
    checkSize(body);
  }
  return body;
}

Expr externalCall(Op op, Use& use) {
  DType type = use.takeType();
  std::vector<Expr> operands = use.operands();
  const StringImm* callee = operands.empty() ? nullptr : operands.front().as<StringImm>();
  if (op == Op::CallPureExtern && callee && callee->value.starts_with("tirc.")) {
    if (std::optional<Op> own = findOp(callee->value))
      return tirc::call(*own, type, {operands.begin() + 1, operands.end()});
    throw error("undefined-name", "tirc has no operator `{}`", callee->value)
        .help(suggestName(callee->value, opSpellings()));
  }
  return tirc::call(op, type, std::move(operands));
}

/// TVM prints these calls without their dtype, which is then that of the access pointer.
Expr matrixCall(Op op, Use& use) {
  if (!use.type && static_cast<int>(use.call.arguments.size()) > opInfo(op).arity) use.takeType();
  std::vector<Expr> operands = use.operands();
  auto pointer = std::ranges::find(operands, Op::AccessPtr, &Expr::op);
  DType type = use.type.value_or(pointer == operands.end() ? kVoid : (*pointer)[0].type());
  return tirc::call(op, type, std::move(operands));
}

Expr accessPointer(Use& use) {
  std::vector<Expr> operands = use.operands();
  if (operands.size() != 5) use.values({"ptype", "data", "offset", "extent", "rw_mask"});
  if (operands[0].as<StringImm>())
    operands[0] = tirc::call(Op::TypeAnnotation, use.call.arguments[0].value.toType(), {});
  return tirc::call(Op::AccessPtr, kHandle, std::move(operands));
}

Expr fixedPointProduct(Op op, Use& use) {
  std::vector<Value> given =
      op == Op::QMultiplyShift
          ? use.values({"x", "y", "q", "s"})
          : use.values({"x", "y", "ls", "rs", "q", "is_lshift_required", "is_rshift_required"});
  std::vector<Expr> operands;
  int lanes = 1;
  for (const Value& value : given) lanes = std::max(lanes, operands.emplace_back(number(value)).type().lanes);
  return tirc::call(op, kInt32.withLanes(lanes), std::move(operands));
}

Expr addressOf(Use& use) {
  Region region = toRegion(use.values({"obj"})[0]);
  std::vector<Expr> first;
  for (const Range& range : region.ranges) first.push_back(range.min);
  return tirc::call(Op::AddressOf, kHandle,
                    {load(region.buffer, std::move(first), {}, use.call.location.span)});
}

Expr applyOp(Op op, Use& use) {
  std::vector<Value> given;
  switch (op) {
    case Op::Cast:
    case Op::Reinterpret: return conversion(op, use);
    case Op::Select:
    case Op::IfThenElse:
      given = op == Op::Select ? use.values({"condition", "true_value", "false_value"})
                               : use.values({"cond", "t", "f"});
      return makeChoice(op, given[0], given[1], given[2]);
    case Op::Let: return letExpression(use);
    case Op::Ramp: {
      given = use.values({"base", "stride", "lanes"});
      auto [base, stride] = promote(given[0], given[1], true);
      return makeRamp(base, stride, given[2].toInteger());
    }
    case Op::Broadcast:
      given = use.values({"value", "lanes"});
      return convert(given[0], number(given[0]).type().withLanes(checkedLanes(given[1].toInteger())));
    case Op::Shuffle: return shuffleLanes(use);
    case Op::QMultiplyShift:
    case Op::QMultiplyShiftPerAxis: return fixedPointProduct(op, use);
    case Op::Undef: use.values({}); return tirc::call(op, use.type.value_or(kInt32), {});
    case Op::TypeAnnotation: return tirc::call(op, use.takeType(), {});
    case Op::Assume: return exact(op, toCondition(use.values({"cond"})[0]));
    case Op::Return: return exact(op, use.values({"val"})[0].toExpr());
    case Op::AddressOf: return addressOf(use);
    case Op::AccessPtr: return accessPointer(use);
    case Op::CallExtern:
    case Op::CallPureExtern:
    case Op::CallLlvm:
    case Op::CallPureLlvm: return externalCall(op, use);
    case Op::LoadMatrix:
    case Op::MmaStore: return matrixCall(op, use);
    default: return opInfo(op).arity == 1 ? oneOperand(op, use.values({"x"})[0]) : twoOperands(op, use);
  }
}

/// TVM's names that tirc only carries, and that might otherwise pass for a slip in one that it knows.
bool isForeignName(llvm::StringRef name) {
  constexpr llvm::StringRef kPrefixes[] = {"tvm_",        "ptx",          "cuda.", "mma_",
                                           "call_packed", "call_cpacked", "vector"};
  constexpr llvm::StringRef kNames[] = {"vscale", "ldexp", "nextafter", "dp4a", "isnullptr", "hint"};
  return llvm::is_contained(kNames, name) ||
         llvm::any_of(kPrefixes, [&](auto start) { return name.starts_with(start); });
}

void refuseNearMiss(std::string_view name, std::vector<std::string> known) {
  if (llvm::StringRef(name).starts_with("float") || llvm::StringRef(name).ltrim('u').starts_with("int")) {
    Value{std::string(name)}.toType();
  }
  llvm::append_range(known, opSpellings());
  for (const auto& entry : derivedFunctions()) known.push_back(entry.first().str());
  llvm::append_range(known, std::initializer_list<const char*>{"bool", "int32", "int64", "uint8", "float32"});
  // Short names are all near each other, so they must differ in one letter only.
  std::erase_if(known, [&](const std::string& other) {
    return llvm::StringRef(name).edit_distance_insensitive(other) > (name.size() < 5 ? 1 : 2) &&
           !std::ranges::is_permutation(name, other);
  });
  std::ranges::sort(known);
  if (std::string suggestion = suggestName(name, known); !suggestion.empty()) {
    throw error("undefined-name", "TVMScript has no `T.{}`", name).help(suggestion);
  }
}

}  // namespace

Expr shufflePadding(std::span<const Expr> vectors, DType result) {
  int64_t missing = result.lanes;
  for (const Expr& vector : vectors) missing -= vector.type().lanes;
  return missing > 0 ? constantOf(0, result.withLanes(static_cast<int>(missing))) : Expr();
}

DType unknownCallType(std::string_view name, const std::vector<Expr>& operands) {
  if (name == "vscale" || name.find("packed") != std::string_view::npos) return kInt32;
  if (operands.empty()) return kVoid;
  const auto* text = operands.front().as<StringImm>();
  if (text) return DType::parse(text->value).value_or(kVoid);
  return operands.front().type().isHandle() ? kVoid : operands.front().type();
}

Value callScriptFunction(std::string_view name, const Call& call,
                         Callback<std::vector<std::string>()> otherNames) {
  if (std::optional<DType> type = DType::parse(name == "boolean" ? "bool" : name)) {
    if (call.arguments.size() != 1) call.bind(fmt::format("T.{}", name), {"expr"}, 1);
    return {construct(type->withLanes(checkedLanes(type->lanes)), call.arguments[0].value)};
  }
  if (name == "IndexMap.from_func" || name == "IndexMap.from_func_with_separators") {
    return makeObject<IndexMapObject>(call);
  }
  Use use(name, call);
  if (std::optional<Op> op = findOp(name); op && opInfo(*op).syntax != OpSyntax::Own)
    return {applyOp(*op, use)};
  if (Handler handler = derivedFunctions().lookup(name)) return {handler(use)};
  if (name == "let") return {letExpression(use)};
  if (name == "Schedule" || name.starts_with("Schedule.") || llvm::is_contained(otherNames(), name)) {
    throw notEvaluated(fmt::format("`T.{}` here", name));
  }
  if (!isForeignName(name)) refuseNearMiss(name, otherNames());
  std::vector<Expr> operands = use.operands(true);
  DType type = use.type.value_or(unknownCallType(name, operands));
  return {unknownCall(std::string(name), type, std::move(operands))};
}

std::optional<Value> attributeOf(const Expr& expr, std::string_view name) {
  if (name == "dtype") return Value{expr.type().name()};
  if (name == "name" && expr.as<VarNode>()) return Value{expr.as<VarNode>()->name};
  if (name == "value" && expr.as<FloatImm>()) return Value{expr.as<FloatImm>()->value};
  if (name == "buffer" && expr.as<Load>()) return Value{expr.as<Load>()->buffer};
  if (name != "astype") return std::nullopt;
  return makeFunction("astype", [expr](const Call& call) {
    return call.evaluator.call({Symbol{"T.cast"}}, {{expr}, call.bind("astype", {"dtype"}, 1)[0]->value});
  });
}

}  // namespace tirc::python
