// Suites, assignments, conditions and the statements that are written as calls.

#include <algorithm>

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/reader.h"
#include "tirc/ir/text/scope.h"

namespace tirc::python {
namespace {

/// A variable that can be assigned again, held in a local buffer of one element.
class MutableScalar : public Object {
 public:
  explicit MutableScalar(Buffer buffer) : buffer_(std::move(buffer)) {}
  std::string describe() const override { return "a variable"; }
  std::optional<Value> asOperand() const override { return Value{load(buffer_, {intImm(0)})}; }

 private:
  Buffer buffer_;
};

Stmt withBody(const Stmt& header, Stmt body) {
  return match(header, [&](auto node) -> Stmt {
    if constexpr (requires { node.body; }) node.body = std::move(body);
    return node;
  });
}

void findAssignments(const Node& statement, std::unordered_map<std::string_view, uint32_t>& last) {
  if (statement.kind == Syntax::Assign || statement.kind == Syntax::Augmented) {
    forEachChangedName(statement, [&](std::string_view name, bool isBound) {
      if (isBound) last[name] = statement.span.begin;
    });
  }
  for (const Node* child : statement.children) {
    if (child && child->kind >= Syntax::Suite) findAssignments(*child, last);
  }
}

/// Whether a statement of `node` that starts after `name` and can see it assigns to it.
bool assignsLater(const Node& node, const Node& name) {
  auto isAround = [&](const Node* child) {
    bool isCompound =
        child && (child->kind == Syntax::Suite || (child->kind >= Syntax::For && child->kind <= Syntax::Def));
    return isCompound && child->span.begin <= name.span.begin && name.span.begin < child->span.end;
  };
  if (auto around = std::ranges::find_if(node.children, isAround); around != node.children.end()) {
    return assignsLater(**around, name);
  }
  std::unordered_map<std::string_view, uint32_t> last;
  findAssignments(node, last);
  return last[name.text] > name.span.begin;
}

}  // namespace

void Reader::open(Stmt stmt) {
  if (++draft_->nesting > kMaxStatementNesting) {
    throw error("too-large", "statements nest more than {} levels deep", kMaxStatementNesting)
        .note("each loop and each binding in force counts as a level");
  }
  draft_->pending.push_back({std::move(stmt), true});
}

Stmt Reader::closeFrom(size_t first) {
  std::vector<Pending>& pending = draft_->pending;
  std::vector<Stmt> reversed;
  auto takeSequence = [&] {
    std::ranges::reverse(reversed);
    return reversed.size() == 1 ? std::exchange(reversed, {}).front() : sequence(std::exchange(reversed, {}));
  };
  for (; pending.size() > first; pending.pop_back()) {
    Stmt stmt = std::move(pending.back().stmt);
    if (pending.back().isOpen) {
      --draft_->nesting;
      stmt = withBody(stmt, takeSequence());
    }
    reversed.push_back(std::move(stmt));
  }
  return takeSequence();
}

Stmt Reader::nested(Callback<void()> fill) {
  Inside inner(*this);
  llvm::SaveAndRestore first(draft_->firstInSuite, draft_->pending.size());
  llvm::SaveAndRestore depth(draft_->suiteDepth, draft_->suiteDepth + 1);
  fill();
  return closeFrom(draft_->firstInSuite);
}

Stmt Reader::readSuite(const Node& suite) {
  return nested([&] { readStatements(suite.children); });
}

void Reader::readStatements(std::span<const Node* const> statements) {
  Inside deeper(*this, scope_);
  for (const Node* statement : statements) {
    try {
      spend(1);
      readStatement(*statement);
    } catch (Error& failure) {
      blame(failure, statement->span);
      throw;
    }
  }
}

void Reader::readStatement(const Node& statement) {
  switch (statement.kind) {
    case Syntax::Expression: readExpression(statement); break;
    case Syntax::Assign: readAssignment(statement); break;
    case Syntax::Annotated: readAnnotated(statement); break;
    case Syntax::Augmented: readAugmented(statement); break;
    case Syntax::For: readFor(statement); break;
    case Syntax::While:
      emit(While{toCondition(evaluate(statement[0])), readSuite(statement[1]), statement[0].span});
      break;
    case Syntax::If: readIf(statement); break;
    case Syntax::With: readWith(statement); break;
    case Syntax::Assert: readAssert(statement); break;
    case Syntax::Return: {
      Value status = statement.children[0] ? evaluate(statement[0]) : Value();
      Expr code = status.isNone() ? intImm(0) : status.toExpr();
      emit(Evaluate{tirc::call(Op::Return, code.type(), {code}), statement.span});
      break;
    }
    case Syntax::Break:
    case Syntax::Continue:
      throw notEvaluated("`break` or `continue` in a kernel").help("put the rest of the loop under an `if`");
    default: execute(statement);
  }
}

void Reader::readExpression(const Node& statement) {
  if (statement[0].kind == Syntax::String || statement[0].text == "`...`") return;
  Value value = evaluateFor(nullptr, statement[0]);
  if (const auto* expr = value.as<Expr>()) {
    // A launched thread's variable is there to be ignored, and `T.evaluate(0)` is the no-op.
    if (!expr->constant() && !expr->as<VarNode>()) emit(Evaluate{*expr, statement.span});
  } else if (value.object<Header>()) {
    throw error("misplaced", "{} does nothing here", value.describe());
  }
}

Value Reader::evaluateStatement(std::string_view, const Call& call) {
  const Value& value = call.bind("T.evaluate", {"value"}, 1)[0]->value;
  if (!value.isNone() && !value.integer()) emit(Evaluate{value.toExpr(), call.location.span});
  return {};
}

void Reader::readIf(const Node& statement) {
  Value condition = evaluate(statement[0]).operand();
  if (!condition.as<Expr>()) {
    if (const Node* chosen = statement.children[condition.toBool() ? 1 : 2]) readStatements(chosen->children);
    return;
  }
  Expr test = *condition.as<Expr>();
  emit(If{.condition = test.type().isInteger() ? ne(test, 0) : test,
          .then = readSuite(statement[1]),
          .otherwise = statement.children[2] ? readSuite(statement[2]) : Stmt(),
          .span = statement[0].span});
}

void Reader::readAssert(const Node& statement) {
  Value condition = evaluate(statement[0]).operand();
  if (!condition.as<Expr>()) {
    execute(statement);
    return;
  }
  Value message = statement.children[1] ? evaluate(statement[1]) : Value{std::string()};
  // Newer releases print ("RuntimeError", [parts]).
  if (message.sequence() && message.sequence()->items.size() == 2) message = message.toItems().back();
  std::string text;
  for (const Value& part : message.sequence() ? itemsOf(message) : std::vector{message}) text += part.str();
  emit(Assert{toCondition(condition), std::move(text), statement.span});
}

void Reader::readWith(const Node& statement) {
  size_t first = draft_->pending.size();
  llvm::SaveAndRestore ownSuite(draft_->firstInSuite, first);
  Value context = evaluateFor(statement.children[1], statement[0]);
  if (readBlockPart(context, statement)) return;
  if (draft_->pending.size() == first) {
    throw expected("a block, `T.init()` or a statement that has a body", context)
        .at(locate(statement[0].span));
  }
  emit(nested([&] {
    if (statement.children[1]) assign(statement[1], context);
    readStatements(statement[2].children);
  }));
  emit(closeFrom(first));
}

Value Reader::evaluateFor(const Node* target, const Node& value) {
  const llvm::scope_exit forget([this, outer = hints_.size()] { hints_.resize(outer); });
  auto pair = [&](const auto& self, const Node& names, const Node& source) -> void {
    bool isParallel = source.kind == Syntax::Tuple && names.kind == Syntax::Tuple &&
                      source.children.size() == names.children.size();
    if (!isParallel) hints_.push_back({source.span, &names});
    for (size_t index = 0; isParallel && index < names.children.size(); ++index)
      self(self, names[index], source[index]);
  };
  if (target) pair(pair, *target, value);
  return evaluate(value);
}

std::string Reader::nameFor(const Call& call, std::string_view fallback, size_t position) const {
  for (const NameHint& hint : hints_) {
    if (hint.call.begin == call.location.span.begin && hint.call.end == call.location.span.end) {
      return nameAt(*hint.target, position, fallback);
    }
  }
  return std::string(fallback);
}

std::string nameAt(const Node& target, size_t position, std::string_view fallback) {
  if (target.kind == Syntax::Name)
    return position == 0 ? std::string(target.text) : fmt::format("{}_{}", target.text, position);
  if (target.kind != Syntax::Tuple && target.kind != Syntax::List) return std::string(fallback);
  for (size_t index = 0; index < target.children.size() && index <= position; ++index) {
    if (target[index].kind == Syntax::Starred)
      return fmt::format("{}_{}", target[index][0].text, position - index);
    if (index == position) return nameAt(target[index], 0, fallback);
  }
  return std::string(fallback);
}

void Reader::readAssignment(const Node& statement) {
  NodeId firstNew = freshId();
  Value value = evaluateFor(&statement[1], statement[0]);
  if (aliasCall_.begin == statement[0].span.begin && aliasCall_.end == statement[0].span.end) {
    for (const Node* target : statement.children.subspan(1)) assign(*target, value);
    return;
  }
  bool isParallel = statement.children.size() > 2 || statement[1].kind == Syntax::Tuple;
  // In `A[i], A[j] = A[j], A[i]` every value is read before any is stored.
  auto settle = [&](Value& item) {
    Value operand = item.operand();
    if (operand.as<Expr>() && readsMemory(*operand.as<Expr>()))
      item = bindValue("value", *operand.as<Expr>(), statement.span);
  };
  auto isStore = [&](const Node* part) {
    const Value* old = part->kind == Syntax::Name ? scope_->find(part->text) : nullptr;
    return part->kind == Syntax::Subscript || (old && old->object<MutableScalar>());
  };
  if (isParallel && value.sequence() && std::ranges::any_of(statement[1].children, isStore)) {
    value = makeTuple(itemsOf(value));
    std::ranges::for_each(value.sequence()->items, settle);
  } else if (statement.children.size() > 2) {
    settle(value);
  }
  for (const Node* target : statement.children.subspan(1)) {
    unpack(*target, value,
           [&](const Node& part, Value item) { bindTarget(part, std::move(item), firstNew); });
  }
}

void Reader::bindTarget(const Node& target, Value value, NodeId firstNew) {
  Span span = target.span;
  if (target.kind == Syntax::Subscript) {
    Value container = evaluate(target[0]);
    if (container.as<Buffer>()) {
      store(subscript(container, target), value, span);
    } else {
      setItem(container, target[1], std::move(value));
    }
    return;
  }
  if (target.kind != Syntax::Name) throw notEvaluated("this assignment");
  const Value* old = scope_->find(target.text);
  if (old && old->object<MutableScalar>()) {
    store(Value(*old), value, span);
    return;
  }
  bool isFresh =
      value.as<Expr>() && value.as<Expr>()->as<VarNode>() && Var::from(*value.as<Expr>()).id() > firstNew;
  bool isNumber = value.as<int64_t>() || value.as<double>() || value.as<bool>();
  if (value.object<RegionObject>() || value.object<MutableScalar>()) value = value.operand();
  if ((isNumber || value.as<Expr>()) && !isFresh && isReassigned(target)) {
    value = declareScalar(std::string(target.text), value.toExpr().type(), value.toExpr(), span);
  } else if (value.as<Expr>() && !isFresh && !value.integer()) {
    value = bindValue(std::string(target.text), *value.as<Expr>(), span);
  }
  scope_->set(target.text, std::move(value));
}

/// From release 0.25 a plain assignment makes a variable that can change. One that never does is kept as a
/// binding, which means the same and which analyses see through.
bool Reader::isReassigned(const Node& name) {
  if (conventions_.dialect.release < 25) return false;
  if (draft_->lastAssignments.empty()) findAssignments(*draft_->definition, draft_->lastAssignments);
  if (draft_->definition == draft_->body && draft_->lastAssignments[name.text] <= name.span.begin)
    return false;
  spend((draft_->body->span.end - draft_->body->span.begin) / 1024);
  return assignsLater(*draft_->body, name);
}

void Reader::readAnnotated(const Node& statement) {
  const Node& target = statement[0];
  if (target.kind != Syntax::Name) throw notEvaluated("a type on anything but a name");
  const Node& annotation = statement[1];
  const Node& head = annotation.kind == Syntax::Subscript ? annotation[0] : annotation;
  bool isLet = head.kind == Syntax::Attribute && head.text == "let";
  std::optional<DType> type;
  if (!isLet || annotation.kind == Syntax::Subscript) {
    Value given = evaluate(isLet ? annotation[1] : annotation);
    if (given.isSymbol("int") || given.isSymbol("float")) given = {given.as<Symbol>()->path};
    type = given.as<Expr>() ? given.as<Expr>()->type() : given.toType();
  }
  std::string name(target.text);
  Expr value;
  if (statement.children[2]) {
    Value given = evaluate(statement[2]);
    value = type ? convert(given, *type) : given.toExpr();
  }
  if (!value && isLet) throw error("syntax", "`T.let` needs a value");
  bool isMutable = !value || (!isLet && isReassigned(target));
  scope_->set(target.text, isMutable ? declareScalar(name, *type, value, target.span)
                                     : bindValue(name, value, target.span));
}

void Reader::readAugmented(const Node& statement) {
  Value old = evaluate(statement[0]);
  if (old.sequence() || old.as<std::string>()) {
    execute(statement);
    return;
  }
  bindTarget(statement[0], applyBinary(statement.op, old, evaluate(statement[1])), freshId());
}

Value Reader::bindValue(std::string name, const Expr& value, Span span) {
  if (value.type().isVoid()) {
    throw error("wrong-type", "this call has no value to assign").help("give its type with `dtype=`");
  }
  Var var(std::move(name), value.type());
  open(Let{.var = var, .value = value, .span = span});
  return {Expr(var)};
}

Value Reader::declareScalar(std::string name, DType type, const Expr& value, Span span) {
  Buffer buffer(
      {.name = std::move(name), .type = type, .shape = {intImm(1)}, .scope = "local", .span = span});
  allocate(buffer);
  if (value) emit(Store{.buffer = buffer, .indices = {intImm(0)}, .value = value, .span = span});
  return makeObject<MutableScalar>(buffer);
}

Value Reader::scalarStatement(std::string_view, const Call& call) {
  const Argument* type = call.bind("T.local_scalar", {"dtype"}, 0)[0];
  aliasCall_ = call.location.span;
  return declareScalar(nameFor(call, "scalar"), type ? type->value.toType() : kFloat32, {},
                       call.location.span);
}

void Reader::store(const Value& place, const Value& value, Span span) {
  Expr access = place.toExpr();
  const Load& target = *access.as<Load>();
  emit(Store{target.buffer, target.indices(), convert(value, access.type()), target.mask(), span});
}

Value Reader::storeCall(std::string_view name, const Call& call) {
  std::vector<Value> given;
  if (name == "masked_store") {
    if (call.positionalCount() < 3)
      throw error("bad-argument", "`T.masked_store` takes a buffer, a value, indices and a mask");
    std::vector<Value> indices;
    for (size_t index = 2; index + 1 < call.arguments.size(); ++index)
      indices.push_back(call.arguments[index].value);
    given = {call.arguments[0].value, call.arguments[1].value, makeList(indices),
             call.arguments.back().value};
  } else {
    for (const Argument* argument :
         call.bind("T.buffer_store", {"buffer", "value", "indices", "predicate"}, 3)) {
      given.push_back(argument ? argument->value : Value());
    }
  }
  if (!given[0].as<Buffer>()) throw expected("a buffer", given[0]);
  Expr mask = given[3].isNone() ? Expr() : toCondition(given[3]);
  store({makeLoad(*given[0].as<Buffer>(), toIndices(given[2]), mask)}, given[1], call.location.span);
  return {};
}

Value Reader::letStatement(std::string_view name, const Call& call) {
  bool isOld = name == "let";
  auto given = isOld ? call.bind("T.let", {"var", "value"}, 2)
                     : call.bind(fmt::format("T.{}", name), {"value", "type_annotation", "var"}, 1);
  const Value& value = given[isOld ? 1 : 0]->value;
  const Argument* variable = given[isOld ? 0 : 2];
  if (!variable) return bindValue(nameFor(call, "value"), value.toExpr(), call.location.span);
  Expr var = variable->value.toExpr();
  if (!var.as<VarNode>()) throw expected("a variable", variable->value);
  open(Let{.var = Var::from(var), .value = convert(value, var.type()), .span = call.location.span});
  return {var};
}

Value Reader::attrStatement(std::string_view, const Call& call) {
  auto given = call.bind("T.attr", {"node", "attr_key", "value"}, call.arguments.size() == 1 ? 1 : 3);
  const Value& node = given[0]->value;
  if (given[1]) {
    open(Attr{.node = node.as<Buffer>() ? bufferData(*node.as<Buffer>())
                      : node.isNone()   ? intImm(0)
                                        : node.toExpr(),
              .key = given[1]->value.toString(),
              .value = given[2]->value.toExpr(),
              .span = call.location.span});
    return {};
  }
  if (!node.dict()) throw expected("a dict", node);
  for (const Value& key : itemsOf(node)) {
    open(Attr{.node = intImm(0),
              .key = key.toString(),
              .value = node.dict()->find(key)->toExpr(),
              .span = call.location.span});
  }
  return {};
}

}  // namespace tirc::python
