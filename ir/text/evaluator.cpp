// Expressions. Statements are in execute.cpp.

#include "tirc/ir/text/evaluator.h"

#include <algorithm>

#include "llvm/ADT/ScopeExit.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/scope.h"

namespace tirc::python {
namespace {

/// The height of one tree, with room for the calls that lead to it.
constexpr int kMaxDepth = kMaxNesting + 500;

void checkDepth(int depth) {
  if (depth > kMaxDepth) {
    throw error("too-large", "calls and expressions nest more than {} levels deep", kMaxDepth)
        .help("look for a function that calls itself without end");
  }
}

bool isRunTimeValue(const Value& value) { return value.operand().as<Expr>(); }

/// What it costs to copy the value, or later to walk it, in steps.
int64_t weightOf(const Value& value) {
  if (const auto* expr = value.as<Expr>()) return expr->get()->size / 8;
  if (const auto* text = value.as<std::string>()) return static_cast<int64_t>(text->size() / 32);
  return value.dict() ? static_cast<int64_t>(value.dict()->keys.size() / 32) : 0;
}

}  // namespace

Evaluator::Evaluator() : scope_(std::make_shared<Scope>(nullptr)), globals_(scope_) {}

Evaluator::~Evaluator() {
  for (const std::shared_ptr<Scope>& scope : captured_) scope->clear();
  for (const Value& container : changed_) {
    if (Sequence* list = container.sequence()) list->items.clear();
    if (Dict* dict = container.dict()) {
      dict->keys.clear();
      dict->values.clear();
    }
  }
}

void Evaluator::noteChange(const Value& container) {
  const bool isRepeated = !changed_.empty() && changed_.back().sequence() == container.sequence() &&
                          changed_.back().dict() == container.dict();
  if (!isRepeated) changed_.push_back(container);
}

Evaluator::Inside::Inside(Evaluator& evaluator, std::shared_ptr<Scope> scope) : evaluator_(evaluator) {
  checkDepth(evaluator.depth_ + 1);
  ++evaluator.depth_;
  outer_ = std::exchange(evaluator.scope_, std::move(scope));
}

Evaluator::Inside::Inside(Evaluator& evaluator)
    : Inside(evaluator, std::make_shared<Scope>(evaluator.scope_)) {}

Evaluator::Inside::~Inside() {
  --evaluator_.depth_;
  evaluator_.scope_ = std::move(outer_);
}

void Evaluator::setGlobal(std::string_view name, Value value) {
  globals_->set(names_.emplace_back(name), std::move(value));
}

std::optional<Value> Evaluator::global(std::string_view name) const {
  const Value* value = globals_->findLocal(name);
  if (!value) return std::nullopt;
  if (const auto* deferred = value->object<DeferredError>()) throw Error(deferred->failure);
  return *value;
}

void Evaluator::spend(int64_t steps) {
  if (steps > kMaxSteps - steps_) {
    throw error("too-large", "evaluating the text takes more than {} steps", kMaxSteps)
        .help("look for a loop without end, or a very long list");
  }
  steps_ += std::max<int64_t>(steps, 0);
}

std::vector<Value> Evaluator::itemsOf(const Value& value) {
  std::vector<Value> items = value.toItems();
  for (const Value& item : items) spend(1 + weightOf(item));
  return items;
}

Location Evaluator::locate(Span span) const { return {scope_->source, span}; }

void Evaluator::blame(Error& failure, Span span) const {
  std::vector<Label>& labels = failure.diagnostic().labels;
  if (std::ranges::none_of(labels, [](const Label& label) { return bool{label.location}; })) {
    labels.insert(labels.begin(), {locate(span), {}});
  }
}

Value Evaluator::evaluate(const Node& node) {
  llvm::scope_exit leave([&] { --depth_; });
  try {
    checkDepth(++depth_);
    return evaluateKind(node);
  } catch (Error& failure) {
    blame(failure, node.span);
    throw;
  }
}

Value Evaluator::evaluateKind(const Node& node) {
  switch (node.kind) {
    case Syntax::Name: return lookUp(node.text);
    case Syntax::Integer: return {node.integer};
    case Syntax::Unsigned: return {intImm(node.integer, kUInt64)};
    case Syntax::Float: return {node.real};
    case Syntax::String: spend(static_cast<int64_t>(node.text.size() / 32)); return {std::string(node.text)};
    case Syntax::Bool: return {node.integer != 0};
    case Syntax::None: return {};
    case Syntax::FormatString: {
      std::string text;
      for (const Node* part : node.children) text += evaluate(*part).toString();
      return {std::move(text)};
    }
    case Syntax::FormatField: return {formatValue(evaluate(node[0]), node.text)};
    case Syntax::Tuple:
    case Syntax::List: {
      Value list = node.kind == Syntax::Tuple ? makeTuple({}) : makeList({});
      addItems(node.children, list.sequence()->items);
      return list;
    }
    case Syntax::Dict: {
      Value dict{std::make_shared<Dict>()};
      addEntries(node, *dict.dict());
      return dict;
    }
    case Syntax::Attribute: return attribute(evaluate(node[0]), node.text);
    case Syntax::Subscript: return subscript(evaluate(node[0]), node);
    case Syntax::Call: return evaluateCall(node);
    case Syntax::Unary:
      if (node.op == Operator::Negate && node[0].kind == Syntax::Unsigned && node[0].integer == INT64_MIN) {
        return {node[0].integer};
      }
      return applyOperator(node.op, evaluate(node[0]));
    case Syntax::Binary: return evaluateBinary(node);
    case Syntax::Chain: return evaluateChain(node);
    case Syntax::Conditional: return evaluateConditional(node);
    case Syntax::Lambda: return makeClosure(node);
    case Syntax::Comprehension: return evaluateComprehension(node);
    case Syntax::Other: throw notEvaluated(node.text);
    default: throw error("syntax", "this cannot stand here");
  }
}

Value Evaluator::lookUp(std::string_view name) {
  const Value* value = scope_->find(name);
  if (!value) {
    if (std::optional<Value> meaning = defaultMeaning(name)) return std::move(*meaning);
    throw error("undefined-name", "`{}` is not defined", name)
        .help(suggestName(name, scope_->visibleNames()));
  }
  if (const auto* deferred = value->object<DeferredError>()) {
    throw Error(deferred->failure).note(fmt::format("the kernel or its schedule needs `{}`", name));
  }
  spend(weightOf(*value));
  return *value;
}

void Evaluator::addItems(std::span<const Node* const> nodes, std::vector<Value>& items) {
  items.reserve(nodes.size());
  spend(static_cast<int64_t>(nodes.size() / 8));
  for (const Node* node : nodes) {
    if (node->kind != Syntax::Starred) {
      items.push_back(evaluate(*node));
      continue;
    }
    for (Value& item : itemsOf(evaluate((*node)[0]))) items.push_back(std::move(item));
  }
}

void Evaluator::addEntries(const Node& node, Dict& dict) {
  for (size_t index = 0; index < node.children.size(); index += 2) {
    spend(static_cast<int64_t>(dict.keys.size() / 32));
    Value key = node.children[index] ? evaluate(node[index]) : Value();
    Value value = evaluate(node[index + 1]);
    if (node.children[index]) {
      dict.set(std::move(key), std::move(value));
    } else if (Dict* other = value.dict()) {
      for (const Value& name : itemsOf(value)) dict.set(name, *other->find(name));
    } else {
      throw expected("a dict", value);
    }
  }
}

Value Evaluator::attribute(const Value& object, std::string_view name) {
  if (const auto* symbol = object.as<Symbol>()) return memberOf(*symbol, name);
  std::optional<Value> found = object.object()       ? object.object()->attribute(name)
                               : object.as<Buffer>() ? attributeOf(*object.as<Buffer>(), name)
                               : object.as<Expr>()   ? attributeOf(*object.as<Expr>(), name)
                                                     : methodOf(object, name);
  if (found) return std::move(*found);
  // Sizes that are IntImm objects in TVM are often plain integers here.
  if (name == "value" && object.integer()) return {*object.integer()};
  if (object.object() && !object.operand().object()) return attribute(object.operand(), name);
  throw error("undefined-name", "{} has no attribute `{}`", object.describe(), name)
      .help(object.object() ? suggestName(name, object.object()->attributeNames()) : "");
}

Value Evaluator::subscript(const Value& object, const Node& node) {
  if (const auto* buffer = object.as<Buffer>()) return subscriptBuffer(*buffer, node);
  if (node[1].kind == Syntax::Slice) return slice(object, node[1]);
  Value index = evaluate(node[1]);
  if (const auto* symbol = object.as<Symbol>()) {
    // `T.Buffer[shape, dtype]` and its like are the old spelling of a call.
    Call call{*this, {}, locate(node.span)};
    bool endsInType = index.sequence() && index.sequence()->items.size() == 2 &&
                      index.sequence()->items[1].as<std::string>();
    for (Value& item : endsInType ? index.toItems() : std::vector{index}) {
      call.arguments.push_back({{}, std::move(item), node[1].span});
    }
    return callSymbol(*symbol, call);
  }
  Value result;
  if (Dict* dict = object.dict()) {
    if (!dict->find(index)) throw error("bad-index", "the dict has no key {}", makeList({index}).str());
    result = *dict->find(index);
  } else if (const Sequence* list = object.sequence()) {
    result = list->items[positionIn(list->items.size(), index.toInteger())];
  } else if (const auto* text = object.as<std::string>()) {
    result = {text->substr(positionIn(text->size(), index.toInteger()), 1)};
  } else {
    throw error("wrong-type", "{} cannot be indexed", object.describe())
        .help(object.as<Expr>() && object.as<Expr>()->type().isHandle()
                  ? "give the handle a shape with `T.match_buffer`, and index the buffer"
                  : "");
  }
  spend(weightOf(result));
  return result;
}

Value Evaluator::slice(const Value& object, const Node& node) {
  std::vector<Value> items = itemsOf(object);
  auto size = static_cast<int64_t>(items.size());
  auto part = [&](size_t index) { return node.children[index] ? evaluate(node[index]) : Value(); };
  Value first = part(0);
  Value last = part(1);
  Value stride = part(2);
  int64_t step = stride.isNone() ? 1 : std::clamp(stride.toInteger(), -size - 1, size + 1);
  if (step == 0) throw error("bad-index", "a slice's step cannot be zero");
  int64_t low = step > 0 ? 0 : -1;
  auto bound = [&](const Value& value, bool isLow) {
    if (value.isNone()) return isLow ? low : low + size;
    int64_t position = value.toInteger();
    return std::clamp(position < 0 ? position + size : position, low, low + size);
  };
  std::vector<Value> chosen;
  for (int64_t at = bound(first, step > 0), stop = bound(last, step < 0); step > 0 ? at < stop : at > stop;
       at += step) {
    chosen.push_back(std::move(items[at]));
  }
  if (object.as<std::string>()) {
    std::string text;
    for (const Value& letter : chosen) text += letter.toString();
    return {std::move(text)};
  }
  return object.sequence() && object.sequence()->isTuple ? makeTuple(std::move(chosen))
                                                         : makeList(std::move(chosen));
}

Value Evaluator::evaluateCall(const Node& node) {
  Value callee = evaluate(node[0]);
  Call call{*this, {}, locate(node.span)};
  call.arguments.reserve(node.children.size() - 1);
  bool hasKeywords = false;
  for (const Node* argument : node.children.subspan(1)) {
    bool isKeyword = argument->kind == Syntax::Keyword;
    if (argument->kind == Syntax::Starred) {
      for (Value& item : itemsOf(evaluate((*argument)[0]))) {
        call.arguments.push_back({{}, std::move(item), argument->span});
      }
    } else if (isKeyword && argument->text.empty()) {
      Value options = evaluate((*argument)[0]);
      if (!options.dict()) throw expected("a dict", options);
      for (const Value& key : itemsOf(options)) {
        call.arguments.push_back({key.toString(), *options.dict()->find(key), argument->span});
      }
    } else if (isKeyword) {
      call.arguments.push_back({std::string(argument->text), evaluate((*argument)[0]), argument->span});
    } else if (hasKeywords) {
      throw error("syntax", "a positional argument cannot follow a keyword").at(locate(argument->span));
    } else {
      call.arguments.push_back({{}, evaluate(*argument), argument->span});
    }
    hasKeywords = hasKeywords || isKeyword;
  }
  if (hasKeywords) {
    std::ranges::stable_partition(call.arguments,
                                  [](const Argument& given) { return given.keyword.empty(); });
  }
  return invoke(callee, call);
}

Value Evaluator::invoke(const Value& callee, const Call& call) {
  if (!callee.as<Symbol>() && !callee.object()) {
    throw error("wrong-type", "{} cannot be called", callee.describe())
        .help(callee.as<Buffer>() ? "index it with square brackets" : "");
  }
  Value result = callee.object() ? callee.object()->call(call) : callSymbol(*callee.as<Symbol>(), call);
  if (const auto* expr = result.as<Expr>()) checkSize(*expr);
  return result;
}

Value Evaluator::call(const Value& callee, const std::vector<Value>& arguments) {
  Call call{*this, {}, locate({})};
  for (const Value& argument : arguments) call.arguments.push_back({{}, argument, {}});
  Inside deeper(*this, scope_);
  return invoke(callee, call);
}

Value Evaluator::callSymbol(const Symbol& symbol, const Call& call) {
  std::string_view path = symbol.path;
  if (path.starts_with("T.")) {
    return callScriptFunction(path.substr(2), call, [] { return std::vector<std::string>(); });
  }
  if (isBuiltin(path)) return callBuiltin(path, call);
  throw notEvaluated(fmt::format("`{}`", path))
      .note("tirc reads the file itself, so no Python library can be called")
      .help(path.starts_with("R.")
                ? "this is Relax; tirc compiles the `@T.prim_func` functions that it lowers to"
                : "write the value out, or pass it with `-D NAME=value`");
}

Value Evaluator::applyBinary(Operator op, const Value& left, const Value& right) {
  return applyOperator(*this, op, left, right);
}

Value Evaluator::evaluateBinary(const Node& node) {
  Value left = evaluate(node[0]);
  if ((node.op == Operator::And || node.op == Operator::Or) && !isRunTimeValue(left)) {
    return left.toBool() == (node.op == Operator::And) ? evaluate(node[1]) : left;
  }
  return applyBinary(node.op, left, evaluate(node[1]));
}

Value Evaluator::evaluateChain(const Node& node) {
  Value result{true};
  Value left = evaluate(node[0][0]);
  for (const Node* link : node.children) {
    Value right = evaluate((*link)[1]);
    Value holds = applyBinary(link->op, left, right);
    if (!isRunTimeValue(holds) && !holds.toBool()) return holds;
    result = isRunTimeValue(result) ? applyBinary(Operator::And, result, holds) : holds;
    left = std::move(right);
  }
  return result;
}

Value Evaluator::evaluateConditional(const Node& node) {
  Value condition = evaluate(node[0]);
  if (!isRunTimeValue(condition) || condition.integer()) return evaluate(node[condition.toBool() ? 1 : 2]);
  Value then = evaluate(node[1]);
  Expr choice = makeChoice(Op::IfThenElse, condition, then, evaluate(node[2]));
  checkSize(choice);
  return {choice};
}

Value Evaluator::evaluateComprehension(const Node& node) {
  Value result = node.integer != 0 ? Value{std::make_shared<Dict>()} : makeList({});
  Inside inner(*this);
  generate(node, 1, result);
  return result;
}

void Evaluator::generate(const Node& comprehension, size_t clause, const Value& result) {
  if (clause == comprehension.children.size()) {
    if (result.dict()) {
      addEntries(comprehension[0], *result.dict());
    } else {
      result.sequence()->items.push_back(evaluate(comprehension[0]));
    }
    return;
  }
  Inside deeper(*this, scope_);
  const Node& node = comprehension[clause];
  for (Value& item : itemsOf(evaluate(node[1]))) {
    spend(comprehension.height / 4);
    assign(node[0], std::move(item));
    auto holds = [&](const Node* condition) { return evaluate(*condition).toBool(); };
    if (std::ranges::all_of(node.children.subspan(2), holds)) generate(comprehension, clause + 1, result);
  }
}

void Evaluator::captureScope() {
  if (!std::exchange(scope_->isCaptured, true)) captured_.push_back(scope_);
}

Value Evaluator::makeClosure(const Node& function) {
  std::vector<Value> defaults;
  for (const Node* parameter : function[function.kind == Syntax::Lambda ? 0 : 1].children) {
    defaults.push_back(parameter->children[1] ? evaluate((*parameter)[1]) : Value());
  }
  captureScope();
  spend(4);
  return makeObject<Closure>(function, scope_, makeList(std::move(defaults)));
}

Value Evaluator::callClosure(const Closure& closure, const Call& call) {
  spend(1);
  Inside inner(*this, closure.enter(call, closure.scope));
  if (closure.isLambda()) return evaluate(closure.body());
  return execute(closure.body()) == Flow::Return ? std::exchange(returned_, {}) : Value();
}

}  // namespace tirc::python
