#include "tirc/ir/text/scope.h"

#include <algorithm>

#include "tirc/ir/text/evaluator.h"

namespace tirc::python {
namespace {

constexpr size_t kMostScanned = 12;

using NameVisitor = std::function<void(std::string_view, bool)>;

void visitTarget(const Node& target, bool isBound, const NameVisitor& visit) {
  if (target.kind == Syntax::Name) {
    visit(target.text, isBound);
  } else if (target.kind == Syntax::Subscript || target.kind == Syntax::Attribute) {
    visitTarget(target[0], false, visit);
  } else if (isBound) {
    for (const Node* item : target.children) visitTarget(*item, true, visit);
  }
}

}  // namespace

Value* Scope::findLocal(std::string_view name) {
  if (entries_.size() > kMostScanned) {
    auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &entries_[found->second].second;
  }
  for (auto& [known, value] : entries_) {
    if (known == name) return &value;
  }
  return nullptr;
}

Value* Scope::find(std::string_view name) {
  for (Scope* scope = this; scope; scope = scope->parent_.get()) {
    if (Value* value = scope->findLocal(name)) return value;
  }
  return nullptr;
}

void Scope::set(std::string_view name, Value value) {
  if (Value* old = findLocal(name)) {
    *old = std::move(value);
    return;
  }
  entries_.emplace_back(name, std::move(value));
  while (entries_.size() > kMostScanned && positions_.size() < entries_.size()) {
    positions_.emplace(entries_[positions_.size()].first, positions_.size());
  }
}

std::vector<std::string> Scope::visibleNames() const {
  std::vector<std::string> names;
  for (const Scope* scope = this; scope; scope = scope->parent_.get()) {
    for (const auto& entry : scope->entries_) names.emplace_back(entry.first);
  }
  return names;
}

void Scope::clear() {
  entries_.clear();
  positions_.clear();
  parent_.reset();
}

Value Closure::call(const Call& call) const { return call.evaluator.callClosure(*this, call); }

std::shared_ptr<Scope> Closure::enter(const Call& call, std::shared_ptr<Scope> outer) const {
  std::string_view name = isLambda() ? "lambda" : function.text;
  std::vector<std::string_view> names;
  size_t positional = 0;
  const Node* rest = nullptr;
  const Node* options = nullptr;
  for (const Node* parameter : parameters()) {
    if (parameter->integer != 0) {
      (parameter->integer == 1 ? rest : options) = parameter;
      continue;
    }
    names.push_back(parameter->text);
    if (!rest) ++positional;
  }

  Call named{call.evaluator, {}, call.location};
  std::vector<Value> surplus;
  auto unknown = std::make_shared<Dict>();
  for (const Argument& argument : call.arguments) {
    if (argument.keyword.empty() && rest && !rest->text.empty() && named.arguments.size() >= positional) {
      surplus.push_back(argument.value);
    } else if (options && !argument.keyword.empty() && std::ranges::count(names, argument.keyword) == 0) {
      unknown->set({argument.keyword}, argument.value);
    } else {
      named.arguments.push_back(argument);
    }
  }

  auto inner = std::make_shared<Scope>(std::move(outer));
  inner->source = source;
  std::vector<const Argument*> given = named.bind(name, names, 0);
  for (size_t index = 0, slot = 0; index < parameters().size(); ++index) {
    const Node& parameter = *parameters()[index];
    if (parameter.integer != 0) continue;
    const Argument* argument = given[slot++];
    if (!argument && !parameter.children[1]) {
      throw error("bad-argument", "`{}` needs the argument `{}`", name, parameter.text);
    }
    inner->set(parameter.text, argument ? argument->value : defaults.sequence()->items[index]);
  }
  if (rest) inner->set(rest->text, makeTuple(std::move(surplus)));
  if (options) inner->set(options->text, {std::move(unknown)});
  return inner;
}

void forEachChangedName(const Node& statement, const NameVisitor& visit) {
  switch (statement.kind) {
    case Syntax::Def:
    case Syntax::Class:
    case Syntax::Alias: visit(statement.text, true); return;
    case Syntax::Assign:
      for (const Node* target : statement.children.subspan(1)) visitTarget(*target, true, visit);
      return;
    case Syntax::Annotated:
    case Syntax::Augmented:
    case Syntax::For: visitTarget(statement[0], true, visit); break;
    case Syntax::With:
      if (statement.children[1]) visitTarget(statement[1], true, visit);
      break;
    case Syntax::Expression:
      if (statement[0].kind == Syntax::Call && statement[0][0].kind == Syntax::Attribute) {
        visitTarget(statement[0][0], false, visit);
      }
      return;
    default: break;
  }
  for (const Node* child : statement.children) {
    if (child && (child->kind >= Syntax::Suite)) forEachChangedName(*child, visit);
  }
}

}  // namespace tirc::python
