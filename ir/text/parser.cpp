#include "tirc/ir/text/parser.h"

#include <algorithm>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "tirc/ir/text/lexer.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/text/reader.h"
#include "tirc/ir/text/scope.h"

namespace tirc {
namespace {

using python::KernelObject;
using python::Node;
using python::Syntax;

bool isDecorated(const Node& statement) {
  return statement.kind == Syntax::Class || (statement.kind == Syntax::Def && !statement[0].children.empty());
}

/// Whether the import gives only names that mean the same without it.
bool isImplied(const Node& statement) {
  return statement.kind == Syntax::Import && std::ranges::all_of(statement.children, [](const Node* alias) {
           std::optional<python::Value> meaning = python::defaultMeaning(alias->text);
           return (*alias)[0].text.starts_with("__future__") ||
                  (meaning && equal(*meaning, python::symbolAt((*alias)[0].text)));
         });
}

void addNames(const Node& node, std::vector<std::string_view>& names) {
  if (node.kind == Syntax::Name) names.push_back(node.text);
  for (const Node* child : node.children) {
    if (child) addNames(*child, names);
  }
}

/// For each top-level statement, whether `def schedule` needs it.
std::vector<bool> neededBySchedule(const Node& root) {
  llvm::StringMap<std::vector<size_t>> definitions;
  std::vector<std::string_view> wanted;
  for (size_t index = 0; index < root.children.size(); ++index) {
    const Node& statement = root[index];
    if (isDecorated(statement) || isImplied(statement)) continue;
    python::forEachChangedName(statement, [&](std::string_view name, bool isBound) {
      if (isBound || definitions.contains(name)) definitions[name].push_back(index);
    });
    if (statement.kind == Syntax::Def && statement.text == "schedule") wanted.push_back(statement.text);
  }
  std::vector<bool> isNeeded(root.children.size());
  while (!wanted.empty()) {
    std::string_view name = wanted.back();
    wanted.pop_back();
    for (size_t index : std::exchange(definitions[name], {})) {
      if (!isNeeded[index]) addNames(root[index], wanted);
      isNeeded[index] = true;
    }
  }
  return isNeeded;
}

/// The statement with any comment that ends its last line.
Span withLastComment(const python::Tree& tree, Span span) {
  std::string_view text = tree.source->text;
  size_t next = text.find_first_not_of(" \t", span.end);
  if (next != std::string_view::npos && text[next] == '#') {
    span.end = std::min(text.find_first_of("\r\n", next), text.size());
  }
  return span;
}

/// The text with plain line endings, and without the indent of its first line.
std::string dedented(const python::Tree& tree, Span span) {
  llvm::StringRef before = llvm::StringRef(tree.source->text).take_front(span.begin);
  llvm::StringRef indent = before.substr(before.rtrim(" \t").size());
  std::string plain = python::decodeString(tree.textOf(span), true);
  std::string text;
  for (llvm::StringRef line : llvm::split(plain, '\n')) {
    line.consume_front(indent);
    text.append(line).append("\n");
  }
  return text;
}

bool holdsDocstring(const Node& node) {
  if (node.kind == Syntax::Expression) return node[0].kind == Syntax::String;
  return std::ranges::any_of(node.children, [](const Node* child) {
    return child && child->kind >= Syntax::Suite && holdsDocstring(*child);
  });
}

bool registersIntrinsic(const Node& statement) {
  return statement.kind == Syntax::Expression && statement[0].kind == Syntax::Call &&
         statement[0][0].text == "register";
}

/// Assignments that give the constants of this statement the values that the kernels were read with.
std::string overridesOf(const Node& statement, const python::Defines& defines, const python::Reader& reader) {
  std::string text;
  python::forEachChangedName(statement, [&](std::string_view name, bool) {
    if (std::ranges::count(defines, name, &python::Defines::value_type::first) == 0) return;
    python::Value value = *reader.global(name);
    text += fmt::format("{} = {}\n", name, value.as<std::string>() ? quoted(value.toString()) : value.str());
  });
  return text;
}

/// Sets `scheduleText` and `losesTextInPrinting`.
void keepSchedule(Module& module, const python::Reader& reader) {
  const python::Tree& tree = module.syntax;
  std::vector<bool> isNeeded = neededBySchedule(*tree.root);
  std::vector<Span> kept;
  bool followsFunction = false;
  for (size_t index = 0; index < isNeeded.size(); ++index) {
    const Node& statement = (*tree.root)[index];
    if (!isNeeded[index]) {
      bool isPrinted = isDecorated(statement) ? !holdsDocstring(statement) : registersIntrinsic(statement);
      module.losesTextInPrinting |= !isPrinted && statement.kind != Syntax::Import;
      continue;
    }
    bool isFunction = statement.kind == Syntax::Def;
    if (!kept.empty() && (isFunction || followsFunction)) module.scheduleText += "\n\n";
    followsFunction = isFunction;
    module.scheduleText += dedented(tree, kept.emplace_back(withLastComment(tree, statement.span)));
    if (statement.kind == Syntax::Assign)
      module.scheduleText += overridesOf(statement, module.defines, reader);
  }
  auto next = kept.begin();
  for (Span comment : tree.comments) {
    while (next != kept.end() && next->end < comment.end) ++next;
    std::string_view text = tree.textOf(comment);
    bool isPrinted = text.starts_with("# from tvm.") || text.ends_with("block(\"root\"):");
    module.losesTextInPrinting |= !isPrinted && (next == kept.end() || comment.begin < next->begin);
  }
}

Error relaxFunction(const Location& where) {
  return error("relax-function", "this is a Relax function, and tirc compiles only TIR").at(where);
}

/// A kernel that a helper function made is known by the top-level name that it was assigned to.
std::unordered_map<const KernelObject*, std::string_view> assignedNames(const python::Reader& reader,
                                                                        const Node& root) {
  std::unordered_map<const KernelObject*, std::string_view> names;
  for (const Node* statement : root.children) {
    if (statement->kind != Syntax::Assign || (*statement)[0].kind != Syntax::Call) continue;
    std::string_view name = (*statement)[1].text;
    if (const KernelObject* kernel = reader.kernelNamed(name)) names.emplace(kernel, name);
  }
  return names;
}

void collectFunctions(Module& module, const python::Reader& reader) {
  auto renamed = assignedNames(reader, *module.syntax.root);
  llvm::StringMap<int> uses;
  for (const python::Value& value : reader.kernels) ++uses[value.object<KernelObject>()->function.name];
  llvm::StringSet<> taken;
  for (const python::Value& value : reader.kernels) {
    const KernelObject& kernel = *value.object<KernelObject>();
    bool isFirst = module.functions.empty();
    module.className = isFirst || module.className == kernel.className ? kernel.className : "";
    Function& function = module.functions.emplace_back(kernel.function);
    if (renamed.contains(&kernel)) {
      function.name = renamed[&kernel];
    } else if (uses[function.name] > 1 && !kernel.className.empty()) {
      function.name = kernel.className + "_" + function.name;
    }
    if (!taken.insert(function.name).second) {
      throw error("declared-twice", "two kernels are called `{}`", kernel.function.name)
          .at(function.locate(function.span));
    }
  }
}

}  // namespace

Module parseModule(Source source, const ParseOptions& options) {
  Module module{.syntax = python::parse(std::move(source)), .defines = options.defines};
  python::Conventions conventions = python::detectConventions(module.syntax);
  module.dialect = conventions.dialect;
  python::Reader reader(conventions);
  for (const auto& [name, value] : options.globals) reader.setGlobal(name, value);
  reader.load(module.syntax, options.defines);
  collectFunctions(module, reader);
  module.intrinsics = std::move(reader.intrinsics);
  if (!reader.relaxFunctions.empty()) module.relaxFunction = reader.relaxFunctions.front();
  if (module.functions.empty()) {
    if (module.relaxFunction) {
      throw relaxFunction(module.relaxFunction)
          .help("run TVM's LegalizeOps, and give tirc the `@T.prim_func` functions");
    }
    if (reader.firstDeferredError()) {
      throw Error(*reader.firstDeferredError()).note("no `@T.prim_func` function was found in the file");
    }
    throw error("no-function", "{} holds no kernel", module.syntax.source->path)
        .help("a kernel is a function under `@T.prim_func`");
  }
  keepSchedule(module, reader);
  module.losesTextInPrinting |= bool{module.relaxFunction};
  return module;
}

const Function& Module::select(std::string_view name) const {
  std::vector<std::string> names;
  for (const Function& function : functions) names.push_back(function.name);
  std::string choice = fmt::format("choose one of {} with `--func`", llvm::join(names, ", "));
  if (name.empty() && relaxFunction) throw tirc::relaxFunction(relaxFunction).help(choice);
  if (name.empty() && functions.size() == 1) return functions.front();
  auto found = std::ranges::find(functions, name.empty() ? "main" : name, &Function::name);
  if (found != functions.end()) return *found;
  if (name.empty())
    throw error("no-function", "the file holds {} kernels, and none is `main`", names.size()).help(choice);
  throw error("no-function", "the file has no kernel `{}`", name).help(suggestName(name, names)).help(choice);
}

Function parseFunction(std::string text, std::string path) {
  return parseModule(std::make_shared<SourceFile>(std::move(path), std::move(text))).select();
}

}  // namespace tirc
