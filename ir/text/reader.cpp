// Definitions at the top of a file, and a kernel's signature and root.

#include "tirc/ir/text/reader.h"

#include <algorithm>

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/scope.h"
#include "tirc/ir/verifier.h"

namespace tirc::python {
namespace {

/// An `@I.ir_module` class.
class ModuleObject : public Object {
 public:
  explicit ModuleObject(const std::shared_ptr<Scope>& members) : members_(members) {}
  std::string describe() const override { return "a module"; }
  std::optional<Value> attribute(std::string_view name) const override {
    std::shared_ptr<Scope> members = members_.lock();
    const Value* member = members ? members->findLocal(name) : nullptr;
    return member ? std::optional(*member) : std::nullopt;
  }

 private:
  std::weak_ptr<Scope> members_;
};

bool isDocstring(const Node& statement) {
  return statement.kind == Syntax::Expression && statement[0].kind == Syntax::String;
}

/// `T.int32()` or `T.var("int32")`, or a tuple of them.
bool declaresVariables(const Node& value) {
  if (value.kind == Syntax::Tuple) {
    return std::ranges::all_of(value.children, [](const Node* item) { return declaresVariables(*item); });
  }
  if (value.kind != Syntax::Call || value[0].kind != Syntax::Attribute) return false;
  return value[0].text == "var" || (value.children.size() == 1 && DType::parse(value[0].text));
}

bool holdsBlock(const Stmt& stmt) {
  bool found = stmt.as<Block>();
  if (!found) forEachChild(stmt, [&](const Stmt& child) { found = found || holdsBlock(child); });
  return found;
}

}  // namespace

bool needsRoot(const Stmt& body) {
  return body.as<Block>() ? !body.to<Block>().iters.empty() : holdsBlock(body);
}

Error misplaced(std::string_view name, std::string_view place) {
  return error("misplaced", "`T.{}` must stand {}", name, place);
}

Annotations toAnnotations(const Value& value) {
  if (value.isNone()) return {};
  if (!value.dict()) throw expected("a dict", value);
  return *value.toAttribute().as<Annotations>();
}

std::span<const Reader::BuilderEntry> Reader::builders() {
  static constexpr BuilderEntry kTable[] = {
      {"Bind", &Reader::letStatement},
      {"LetStmt", &Reader::letStatement},
      {"alloc_buffer", &Reader::allocBuffer},
      {"alloc_local", &Reader::allocBuffer},
      {"alloc_shared", &Reader::allocBuffer},
      {"allocate", &Reader::allocateFlat},
      {"allocate_const", &Reader::allocateFlat},
      {"attr", &Reader::attrStatement},
      {"axis.R", &Reader::axis},
      {"axis.S", &Reader::axis},
      {"axis.opaque", &Reader::axis},
      {"axis.reduce", &Reader::axis},
      {"axis.remap", &Reader::remap},
      {"axis.scan", &Reader::axis},
      {"axis.spatial", &Reader::axis},
      {"bind", &Reader::letStatement},
      {"block", &Reader::blockHeader},
      {"block_attr", &Reader::blockAttributes},
      {"buffer_store", &Reader::storeCall},
      {"decl_buffer", &Reader::declBuffer},
      {"env_thread", &Reader::environmentThread},
      {"evaluate", &Reader::evaluateStatement},
      {"func_attr", &Reader::setFunctionAttributes},
      {"grid", &Reader::gridHeader},
      {"init", &Reader::blockHeader},
      {"launch_thread", &Reader::launchThread},
      {"local_scalar", &Reader::scalarStatement},
      {"masked_store", &Reader::storeCall},
      {"match_buffer", &Reader::matchBuffer},
      {"parallel", &Reader::loopHeader},
      {"reads", &Reader::regions},
      {"sblock", &Reader::blockHeader},
      {"sblock_alloc_buffer", &Reader::allocBuffer},
      {"sblock_attr", &Reader::blockAttributes},
      {"serial", &Reader::loopHeader},
      {"thread_binding", &Reader::loopHeader},
      {"unroll", &Reader::loopHeader},
      {"vectorized", &Reader::loopHeader},
      {"where", &Reader::predicate},
      {"writes", &Reader::regions},
  };
  static_assert(std::ranges::is_sorted(kTable, {}, &BuilderEntry::name));
  return kTable;
}

Value Reader::callSymbol(const Symbol& symbol, const Call& call) {
  if (symbol.path == "TypeVar")
    return {Expr(Var(call.bind("TypeVar", {"name", "bound"}, 1)[0]->value.toString(), kInt64))};
  if (symbol.path == "range" && draft_ && loopHeader_ == call.location.span.begin)
    return loopHeader("range", call);
  if (symbol.path.ends_with("TensorIntrin.register")) return registerIntrinsic(call);
  if (!symbol.path.starts_with("T.")) return Evaluator::callSymbol(symbol, call);

  std::string_view name = std::string_view(symbol.path).substr(2);
  auto entry = std::ranges::lower_bound(builders(), name, {}, &BuilderEntry::name);
  if (entry != builders().end() && entry->name == name) {
    if (!draft_) throw misplaced(name, "inside a `@T.prim_func`");
    return (this->*entry->builder)(name, call);
  }
  if (name == "Buffer" || name == "buffer" || name == "buffer_decl") return bufferType(name, call);
  if (name == "var" || name == "Var" || name == "SizeVar" || name == "handle" || name == "Ptr" ||
      name == "buffer_var" || (call.positionalCount() == 0 && !call.keyword("expr") && DType::parse(name))) {
    return declareVariable(name, call);
  }
  if (name == "let" && call.arguments.size() == 2 && draft_) return letStatement(name, call);
  if (name == "preflattened_buffer") return {};
  if (name == "meta_var") {
    aliasCall_ = call.location.span;
    return call.bind("T.meta_var", {"value"}, 1)[0]->value;
  }
  return callScriptFunction(name, call, [] {
    std::vector<std::string> names = {"Buffer", "handle", "prim_func"};
    for (const BuilderEntry& known : builders()) names.emplace_back(known.name);
    return names;
  });
}

Value Reader::applyBinary(Operator op, const Value& left, const Value& right) {
  auto isInteger = [](const Value& value) {
    return value.as<int64_t>() || (value.as<Expr>() && value.as<Expr>()->type().isInteger());
  };
  bool truncates = op == Operator::Div && conventions_.dialect.release <= 10 && draft_ && isInteger(left) &&
                   isInteger(right);
  if (!truncates) return Evaluator::applyBinary(op, left, right);
  return {makeBinary(Op::Div, left, right)};
}

Value Reader::define(const Node& definition) {
  for (const Node* decorator : definition[0].children) {
    Value kind = evaluate(decorator->kind == Syntax::Call ? (*decorator)[0] : *decorator);
    if (definition.kind == Syntax::Class && kind.isSymbol("I.ir_module")) {
      // A module that was read in part would quietly lack kernels.
      bool hadFailed = std::exchange(hasFailed_, true);
      Value module = defineClass(definition);
      hasFailed_ = hadFailed;
      return module;
    }
    if (definition.kind == Syntax::Class) continue;
    if (kind.isSymbol("T.prim_func")) return defineKernel(definition, *decorator);
    if (kind.isSymbol("T.macro") || kind.isSymbol("T.inline")) return defineMacro(definition, *decorator);
    if (kind.isSymbol("R.function")) {
      relaxFunctions.push_back(locate(decorator->span));
      return {};
    }
    if (const auto* symbol = kind.as<Symbol>(); symbol && symbol->path.find('.') == 1) {
      hasFailed_ = true;
      throw error("undefined-name", "tirc does not know the decorator `{}`", symbol->path)
          .at(locate(decorator->span))
          .help(suggestName(symbol->path, {"T.prim_func", "T.macro", "T.inline", "I.ir_module"}));
    }
  }
  return definition.kind == Syntax::Class ? defineClass(definition) : Evaluator::define(definition);
}

const KernelObject* Reader::kernelNamed(std::string_view name) const {
  const Value* value = scope_->find(name);
  return value ? value->object<KernelObject>() : nullptr;
}

Value Reader::defineClass(const Node& definition) {
  Inside members(*this);
  captureScope();
  llvm::SaveAndRestore inClass(className_, std::string(definition.text));
  for (const Node* statement : definition[1].children) {
    // `I.module_attrs` and its like say nothing about the kernels.
    if (statement->kind != Syntax::Expression) execute(*statement);
  }
  return makeObject<ModuleObject>(scope_);
}

Value Reader::defineMacro(const Node& definition, const Node& decorator) {
  bool isHygienic = optionOf(decorator, "hygienic", true);
  return makeFunction(
      std::string(definition.text), [this, isHygienic, held = makeClosure(definition)](const Call& call) {
        const Closure& macro = *held.object<Closure>();
        if (!draft_)
          throw error("misplaced", "the macro `{}` can be called only inside a kernel", macro.function.text);
        Inside inner(*this, macro.enter(call, isHygienic ? macro.scope : scope_));
        llvm::SaveAndRestore reading(draft_->body, &macro.function);
        std::span<const Node* const> body = macro.body().children;
        const Node& last = *body.back();
        readStatements(last.kind == Syntax::Return ? body.first(body.size() - 1) : body);
        return last.kind == Syntax::Return && last.children[0] ? evaluate(last[0]) : Value();
      });
}

bool Reader::optionOf(const Node& decorator, std::string_view name, bool fallback) {
  for (const Node* argument : decorator.children) {
    if (argument->kind == Syntax::Keyword && argument->text == name) return evaluate((*argument)[0]).toBool();
  }
  return fallback;
}

Value Reader::registerIntrinsic(const Call& call) {
  bool hadFailed = std::exchange(hasFailed_, true);
  auto given = call.bind("TensorIntrin.register", {"name", "desc", "impl", "override"}, 3);
  auto half = [&](const Argument& argument) {
    const auto* kernel = argument.value.object<KernelObject>();
    if (!kernel) throw expected("a `@T.prim_func`", argument.value).at(locate(argument.span));
    std::erase_if(kernels, [&](const Value& known) { return known.object() == kernel; });
    return kernel->function;
  };
  TensorIntrinsic intrinsic{given[0]->value.toString(), half(*given[1]), half(*given[2])};
  bool isRepeated =
      std::erase_if(intrinsics, [&](const auto& known) { return known.name == intrinsic.name; }) != 0;
  if (isRepeated && !(given[3] && given[3]->value.toBool())) {
    throw error("declared-twice", "the intrinsic \"{}\" is registered twice", intrinsic.name)
        .help("give it another name, or pass `override=True`");
  }
  intrinsics.push_back(std::move(intrinsic));
  hasFailed_ = hadFailed;
  return {};
}

Value Reader::defineKernel(const Node& definition, const Node& decorator) {
  // Whatever else in the file may fail quietly, a kernel may not.
  bool hadFailed = std::exchange(hasFailed_, true);
  if (draft_) throw error("misplaced", "a kernel cannot be defined inside another");
  Inside inner(*this);
  llvm::scope_exit finish([this] { draft_.reset(); });
  draft_ = Draft{.definition = &definition};
  Function& function = draft_->function;
  function = {.name = std::string(definition.text),
              .isPrivate = optionOf(decorator, "private", false),
              .source = scope_->source,
              .span = definition.span};
  draft_->blocks.push_back({.block = {.name = "root", .span = definition.span}});

  size_t declarations = declareSizes(definition);
  readSignature(definition);
  for (const Node* statement : definition[2].children.first(declarations)) {
    if (statement->kind != Syntax::Assign) readStatements({&statement, 1});
  }
  readStatements(definition[2].children.subspan(declarations));
  finishRoot(closeFrom(0));
  verifyWellFormed(function);
  hasFailed_ = hadFailed;
  return kernels.emplace_back(makeObject<KernelObject>(std::move(function), className_));
}

/// The signature may use the sizes that the body's first statements declare, so those are read before it.
size_t Reader::declareSizes(const Node& definition) {
  for (const Node* size : definition[3].children) {
    scope_->set(size->text, {Expr(Var(std::string(size->text), kInt64))});
  }
  std::span<const Node* const> body = definition[2].children;
  size_t count = 0;
  for (size_t index = 0; index < body.size(); ++index) {
    const Node& statement = *body[index];
    bool setsAttributes = statement.kind == Syntax::Expression && statement[0].kind == Syntax::Call &&
                          statement[0][0].text == "func_attr";
    if (statement.kind == Syntax::Assign && declaresVariables(statement[0])) {
      count = index + 1;
    } else if (!isDocstring(statement) && !setsAttributes) {
      break;
    }
  }
  for (const Node* statement : body.first(count)) {
    if (statement->kind == Syntax::Assign) readStatements({&statement, 1});
  }
  return count;
}

void Reader::readSignature(const Node& definition) {
  std::span<const Node* const> parameters = definition[1].children;
  std::vector<Param>& params = draft_->function.params;
  params.resize(parameters.size());
  auto declare = [&](size_t index) {
    const Node& parameter = *parameters[index];
    std::string name(parameter.text);
    Value annotation = evaluate(parameter[0]);
    if (annotation.as<std::string>() && !DType::parse(annotation.toString())) {
      annotation = evaluateText(annotation.toString(), "the annotation of " + name);
    }
    if (std::optional<Buffer> buffer = parameterBuffer(annotation, parameter)) {
      params[index] = {Var(name + "_handle", kHandle), *buffer};
      scope_->set(parameter.text, {*buffer});
      return;
    }
    if (annotation.isSymbol("T.Buffer")) throw error("bad-argument", "`T.Buffer` needs a shape");
    params[index].var =
        Var(name, annotation.as<Expr>() ? annotation.as<Expr>()->type() : annotation.toType());
    scope_->set(parameter.text, {Expr(params[index].var)});
  };
  // Scalars come first, since a buffer's shape may name one that follows it.
  for (bool wantsScalars : {true, false}) {
    for (size_t index = 0; index < parameters.size(); ++index) {
      const Node& parameter = *parameters[index];
      if (!parameter.children[0] || parameter.integer != 0) {
        throw error("wrong-type", "the parameter `{}` needs a type", parameter.text)
            .at(locate(parameter.span))
            .help("write `T.Buffer(shape, dtype)`, `T.handle` or a scalar type such as `T.int32`");
      }
      if (std::ranges::count(parameters.first(index), parameter.text, &Node::text) != 0) {
        throw error("declared-twice", "two parameters are called `{}`", parameter.text)
            .at(locate(parameter.span));
      }
      spend(static_cast<int64_t>(index / 8));
      try {
        if ((parameter[0].kind == Syntax::Attribute) == wantsScalars) declare(index);
      } catch (Error& failure) {
        blame(failure, parameter.span);
        throw;
      }
    }
  }
}

void Reader::finishRoot(Stmt body) {
  Block& root = draft_->blocks.front().block;
  bool isUsed = !root.allocations.empty() || !root.matches.empty() || !root.annotations.empty() ||
                !root.reads.empty() || !root.writes.empty();
  if (isUsed || needsRoot(body)) {
    root.body = std::move(body);
    draft_->function.body = std::move(root);
  } else {
    // A root's regions are never inferred.
    draft_->function.body = body.as<Block>() ? draft_->lastTopBlock : body;
  }
}

Value Reader::setFunctionAttributes(std::string_view, const Call& call) {
  Function& function = draft_->function;
  Annotations given = toAnnotations(call.bind("T.func_attr", {"attrs"}, 1)[0]->value);
  for (const auto& [key, value] : given.entries()) {
    bool isImplied = key == "s_tir" || (key == "global_symbol" && value.as<std::string>() &&
                                        *value.as<std::string>() == function.name);
    if (!isImplied) function.attrs.set(key.starts_with("tirx.") ? "tir" + key.substr(4) : key, value);
  }
  return {};
}

}  // namespace tirc::python
