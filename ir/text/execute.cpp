// Python's statements, and the top level of a file.

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/text/evaluator.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/scope.h"

namespace tirc::python {

void Evaluator::run(const Tree& tree) {
  globals_->source = tree.source;
  execute(*tree.root);
}

void Evaluator::load(const Tree& tree, const Defines& defines) {
  globals_->source = tree.source;
  std::vector<bool> isApplied(defines.size());
  std::vector<std::string> constants;
  for (const Node* statement : tree.root->children) {
    try {
      execute(*statement);
    } catch (const Error& failure) {
      if (!mayDeferError()) throw;
      defer(*statement, failure);
    }
    if (defines.empty() || (statement->kind != Syntax::Assign && statement->kind != Syntax::Annotated))
      continue;
    forEachChangedName(*statement, [&](std::string_view name, bool) {
      constants.emplace_back(name);
      for (size_t index = 0; index < defines.size(); ++index) {
        if (defines[index].first != name || isApplied[index]) continue;
        isApplied[index] = true;
        applyDefine(defines[index].first, defines[index].second);
      }
    });
  }
  for (size_t index = 0; index < defines.size(); ++index) {
    if (isApplied[index]) continue;
    const std::string& name = defines[index].first;
    throw error("unknown-constant", "-D {0}: {1} does not assign `{0}` at its top level", name,
                tree.source->path)
        .help(suggestName(name, constants))
        .note(constants.empty() ? "" : "its constants are " + llvm::join(constants, ", "));
  }
}

void Evaluator::applyDefine(const std::string& name, const std::string& text) {
  const Value* old = globals_->findLocal(name);
  bool wasNumber = old && (old->integer() || old->as<double>());
  bool wasString = old && old->as<std::string>();
  Value value{text};
  if (!wasString || text.starts_with('"') || text.starts_with('\'')) {
    try {
      value = evaluateText(text, "-D " + name);
    } catch (const Error&) {
      if (wasNumber) throw;
    }
  }
  setGlobal(name, std::move(value));
}

const Node& Evaluator::parseExpression(const std::string& text, std::string origin) {
  const Tree& tree = trees_.emplace_back(parse(std::make_shared<SourceFile>(std::move(origin), text)));
  if (tree.root->children.size() != 1 || (*tree.root)[0].kind != Syntax::Expression) {
    throw error("syntax", "{}: expected one expression, but found `{}`", tree.source->path, text);
  }
  return (*tree.root)[0][0];
}

Value Evaluator::evaluateText(const std::string& text, std::string origin) {
  const Node& expression = parseExpression(text, std::move(origin));
  Inside inner(*this);
  scope_->source = trees_.back().source;
  return evaluate(expression);
}

void Evaluator::defer(const Node& statement, const Error& failure) {
  if (!firstDeferredError_) firstDeferredError_ = failure;
  forEachChangedName(statement, [&](std::string_view name, bool isBound) {
    const Value* old = globals_->findLocal(name);
    bool isLost = isBound ? !(statement.kind == Syntax::Other && defaultMeaning(name))
                          : old && (old->sequence() || old->dict());
    if (isLost) globals_->set(name, makeObject<DeferredError>(failure));
  });
}

Evaluator::Flow Evaluator::execute(const Node& statement) {
  try {
    spend(1);
    return executeKind(statement);
  } catch (Error& failure) {
    blame(failure, statement.span);
    throw;
  }
}

Evaluator::Flow Evaluator::executeKind(const Node& statement) {
  switch (statement.kind) {
    case Syntax::Suite: {
      Inside deeper(*this, scope_);
      for (const Node* child : statement.children) {
        if (Flow flow = execute(*child); flow != Flow::Next) return flow;
      }
      break;
    }
    case Syntax::Expression:
      if (statement[0].kind != Syntax::String && statement[0].text != "`...`") evaluate(statement[0]);
      break;
    case Syntax::Assign: {
      Value value = evaluateFor(&statement[1], statement[0]);
      for (const Node* target : statement.children.subspan(1)) assign(*target, value);
      break;
    }
    case Syntax::Annotated:
      if (statement.children[2]) assign(statement[0], evaluate(statement[2]));
      break;
    case Syntax::Augmented: executeAugmented(statement); break;
    case Syntax::For:
    case Syntax::While: return executeLoop(statement);
    case Syntax::If:
      if (evaluate(statement[0]).toBool()) return execute(statement[1]);
      return statement.children[2] ? execute(statement[2]) : Flow::Next;
    case Syntax::Def:
    case Syntax::Class: {
      bool isPlain = statement.kind == Syntax::Def && statement[0].children.empty();
      Value value = isPlain ? makeClosure(statement) : define(statement);
      scope_->set(statement.text, std::move(value));
      break;
    }
    case Syntax::Return:
      returned_ = statement.children[0] ? evaluate(statement[0]) : Value();
      return Flow::Return;
    case Syntax::Assert:
      if (evaluate(statement[0]).toBool()) break;
      throw error("assertion-failed", "{}",
                  statement.children[1] ? evaluate(statement[1]).str() : "this assertion does not hold");
    case Syntax::Import:
      for (const Node* alias : statement.children) import(*alias);
      break;
    case Syntax::Pass: break;
    case Syntax::Break: return Flow::Break;
    case Syntax::Continue: return Flow::Continue;
    case Syntax::With: throw notEvaluated("`with` outside a kernel").help("a kernel needs `@T.prim_func`");
    default: throw notEvaluated(statement.text);
  }
  return Flow::Next;
}

Value Evaluator::define(const Node& definition) {
  throw notEvaluated(definition.kind == Syntax::Class ? "a class" : "this decorator")
      .at(locate(definition[0].children.empty() ? definition.span : definition[0][0].span));
}

Evaluator::Flow Evaluator::executeLoop(const Node& loop) {
  bool isFor = loop.kind == Syntax::For;
  std::vector<Value> items = isFor ? itemsOf(evaluate(loop[1])) : std::vector<Value>();
  for (size_t index = 0; isFor ? index < items.size() : evaluate(loop[0]).toBool(); ++index) {
    if (isFor) assign(loop[0], std::move(items[index]));
    Flow flow = execute(*loop.children.back());
    if (flow == Flow::Break) break;
    if (flow == Flow::Return) return flow;
  }
  return Flow::Next;
}

void Evaluator::executeAugmented(const Node& statement) {
  Value old = evaluate(statement[0]);
  Value operand = evaluate(statement[1]);
  if (Sequence* list = old.sequence(); list && !list->isTuple && statement.op == Operator::Add) {
    noteChange(old);
    for (Value& item : itemsOf(operand)) list->items.push_back(std::move(item));
  } else {
    assign(statement[0], applyBinary(statement.op, old, operand));
  }
}

void Evaluator::import(const Node& alias) {
  if (alias.text != "*") scope_->set(alias.text, symbolAt(alias[0].text));
}

void Evaluator::unpack(const Node& target, Value value, Binder bind) {
  if (target.kind != Syntax::Tuple && target.kind != Syntax::List) {
    bind(target, std::move(value));
    return;
  }
  size_t wanted = target.children.size();
  size_t stars = std::ranges::count(target.children, Syntax::Starred, &Node::kind);
  if (stars > 1) throw error("syntax", "only one name may have a star").at(locate(target.span));
  bool isIterable = value.sequence() || value.dict() || value.as<std::string>();
  std::vector<Value> items = isIterable ? itemsOf(value) : std::vector<Value>();
  if (!isIterable || (stars == 0 ? items.size() != wanted : items.size() + 1 < wanted)) {
    throw error("bad-unpacking", "expected {}{} value{} to unpack, but there {}",
                stars == 0 ? "" : "at least ", wanted - stars, wanted - stars == 1 ? "" : "s",
                !isIterable         ? "is only " + value.describe()
                : items.size() == 1 ? "is 1"
                                    : fmt::format("are {}", items.size()))
        .at(locate(target.span));
  }
  auto next = items.begin();
  for (const Node* part : target.children) {
    if (part->kind == Syntax::Starred) {
      auto end = next + static_cast<ptrdiff_t>(items.size() + 1 - wanted);
      unpack((*part)[0], makeList({std::exchange(next, end), end}), bind);
    } else {
      unpack(*part, std::move(*next++), bind);
    }
  }
}

void Evaluator::assign(const Node& target, Value value) {
  unpack(target, std::move(value), [&](const Node& part, Value item) {
    if (part.kind == Syntax::Name) {
      scope_->set(part.text, std::move(item));
    } else if (part.kind == Syntax::Subscript) {
      setItem(evaluate(part[0]), part[1], std::move(item));
    } else {
      throw notEvaluated("this assignment").at(locate(part.span));
    }
  });
}

void Evaluator::setItem(const Value& container, const Node& index, Value value) {
  if (container.as<Buffer>()) {
    throw notEvaluated("a store in a plain Python function").help("mark the function `@T.macro`");
  }
  Value key = evaluate(index);
  noteChange(container);
  if (Dict* dict = container.dict()) {
    dict->set(std::move(key), std::move(value));
  } else if (Sequence* list = container.sequence(); list && !list->isTuple) {
    list->items[positionIn(list->items.size(), key.toInteger())] = std::move(value);
  } else {
    throw expected("a buffer, a list or a dict", container);
  }
}

}  // namespace tirc::python
