#include "tirc/ir/text/printer.h"

#include <fmt/format.h>

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/ir/text/expr_printer.h"
#include "tirc/ir/text/parser.h"
#include "tirc/ir/text/reader.h"

namespace tirc {
namespace {

constexpr std::string_view kLoopNames[] = {"serial", "parallel", "vectorized", "unroll", "thread_binding"};
constexpr std::string_view kIterNames[] = {"spatial", "reduce", "scan", "opaque"};

bool isPlain(const For& loop) { return loop.loopKind == LoopKind::Serial && loop.annotations.empty(); }

/// Whether reading the block's body as a function's would make this very block around it.
bool isImplicitRoot(const Block& block) {
  bool isBare = block.name == "root" && block.iters.empty() && !block.predicate && !block.init &&
                block.reads.empty() && block.writes.empty() && block.matches.empty() &&
                block.annotations.empty();
  return isBare && (!block.allocations.empty() || python::needsRoot(block.body));
}

class StmtPrinter : public ExprPrinter {
 public:
  StmtPrinter(Dialect dialect, Style style, int depth) : ExprPrinter(dialect, style), depth_(depth) {}

  void printFunction(const Function& function, std::string_view name);
  /// Bindings and allocations are written as lines that govern the rest of their suite.
  void printLines(const Stmt& stmt);

 private:
  template <class... Parts>
  void put(const Parts&... parts) {
    (putPart(parts), ...);
  }
  void putPart(std::string_view text) { out += text; }
  void putPart(const Expr& expr) { print(expr); }
  template <class... Parts>
  void startLine(const Parts&... parts) {
    out.append(4 * depth_, ' ');
    put(parts...);
  }
  template <class... Parts>
  void line(const Parts&... parts) {
    startLine(parts..., "\n");
  }

  std::string_view blockWord() const { return dialect_.release >= 24 ? "sblock" : "block"; }
  const std::string& declare(const Var& var) { return names_.declare(var.id(), var.name()); }
  /// The lines of `stmt`, one level in, or a no-op if it has none.
  void printSuite(const Stmt& stmt);
  void printBufferFields(const Buffer& buffer, bool showsType, const Buffer& data = {}, bool isBound = false);
  void printAllocation(const Buffer& buffer, std::string_view callee, const Buffer& data = {});
  void printParameters(const Function& function);
  void printFunctionAttributes(const Annotations& attrs);
  void printIterators(const Block& block);
  void printRegions(std::string_view callee, const std::vector<Region>& regions);
  void printBlockDeclarations(const Block& block);
  void printLoop(const For& loop);
  void printBlock(const Block& block);
  void printStore(const Store& store);
  void printIf(const If& branch, std::string_view keyword);
  void printLet(const Let& let);
  void printEvaluate(const Evaluate& evaluate);

  int depth_;
  /// Where in `out` the free variables are to be declared.
  size_t declarationsAt_ = 0;
  std::vector<const For*> loops_;
};

void StmtPrinter::printSuite(const Stmt& stmt) {
  size_t scope = names_.beginScope();
  size_t before = out.size();
  ++depth_;
  printLines(stmt);
  if (out.size() == before) line("T.evaluate(0)");
  --depth_;
  names_.endScope(scope);
}

void StmtPrinter::printLines(const Stmt& stmt) {
  if (!stmt) return;
  match(
      stmt,
      [&](const Seq& seq) { std::ranges::for_each(seq.stmts, [&](const Stmt& item) { printLines(item); }); },
      [&](const For& loop) { printLoop(loop); }, [&](const Block& block) { printBlock(block); },
      [&](const Store& store) { printStore(store); }, [&](const If& branch) { printIf(branch, "if "); },
      [&](const Let& let) {
        printLet(let);
        printLines(let.body);
      },
      [&](const While& loop) {
        line("while ", loop.condition, ":");
        printSuite(loop.body);
      },
      [&](const Assert& check) { line("assert ", check.condition, ", ", quoted(check.message)); },
      [&](const Evaluate& evaluate) { printEvaluate(evaluate); },
      [&](const Allocate& allocate) {
        for (const Buffer& buffer : allocate.buffers) {
          printAllocation(buffer, dialect_.release >= 24 ? "alloc_buffer" : "decl_buffer");
        }
        printLines(allocate.body);
      },
      [&](const DeclBuffer& declaration) {
        printAllocation(declaration.view, "decl_buffer", declaration.source);
        printLines(declaration.body);
      },
      [&](const Attr& attr) {
        line("with T.attr(", attr.node ? attr.node : intImm(0), ", ", quoted(attr.key), ", ", attr.value,
             "):");
        printSuite(attr.body);
      });
}

/// `isBound` is for parameters and matched views, whose offset is a new variable if they have a factor.
void StmtPrinter::printBufferFields(const Buffer& buffer, bool showsType, const Buffer& data, bool isBound) {
  printTuple(buffer->shape);
  if (showsType || buffer->type != kFloat32) put(", \"", buffer->type.name(), "\"");
  if (data) put(", data=", bufferData(data));
  if (!buffer->strides.empty()) {
    put(", strides=");
    printTuple(buffer->strides);
  }
  const Expr& offset = buffer->elemOffset;
  bool impliesOffset = isBound && buffer->offsetFactor != 0;
  if (impliesOffset && offset.as<VarNode>() && !names_.find(Var::from(offset).id()) &&
      offset.type() == (buffer.rank() == 0 ? kInt32 : buffer->shape.front().type())) {
    names_.alias(Var::from(offset).id(), *names_.find(buffer->id) + ".elem_offset");
  } else if (impliesOffset || (offset && !offset.is(0))) {
    put(", elem_offset=", offset && !offset.is(0) ? offset : intImm(0));
  }
  if (buffer->scope != "global" || (data && data->scope != "global")) put(", scope=", quoted(buffer->scope));
  if (buffer->alignment != 0) put(", align=", std::to_string(buffer->alignment));
  if (buffer->offsetFactor != 0) put(", offset_factor=", std::to_string(buffer->offsetFactor));
  if (!buffer->axisSeparators.empty())
    put(fmt::format(", axis_separators=[{}]", fmt::join(buffer->axisSeparators, ", ")));
}

void StmtPrinter::printAllocation(const Buffer& buffer, std::string_view callee, const Buffer& data) {
  startLine(names_.declare(buffer->id, buffer->name), " = T.", callee, "(");
  printBufferFields(buffer, false, data);
  put(")\n");
}

void StmtPrinter::printLoop(const For& loop) {
  size_t scope = names_.beginScope();
  size_t outer = loops_.size();
  loops_.push_back(&loop);
  auto joinsGrid = [&](const For* inner) {
    return inner && isPlain(*inner) && inner->min.is(0) &&
           std::none_of(loops_.begin() + outer, loops_.end(),
                        [&](const For* around) { return uses(inner->extent, around->var); });
  };
  while (isPlain(loop) && loop.min.is(0) && joinsGrid(loops_.back()->body.as<For>())) {
    loops_.push_back(loops_.back()->body.as<For>());
  }
  std::vector<Expr> extents;
  startLine("for ");
  for (const For* member : std::span(loops_).subspan(outer)) {
    put(extents.empty() ? "" : ", ", declare(member->var));
    extents.push_back(member->extent);
  }
  if (extents.size() > 1) {
    put(" in T.grid(");
    printList(extents);
  } else {
    put(isPlain(loop) ? " in range" : " in T.",
        isPlain(loop) ? "" : kLoopNames[static_cast<size_t>(loop.loopKind)], "(");
    if (!loop.min.is(0)) put(loop.min, ", ");
    printEnd(loop.range());
    if (loop.loopKind == LoopKind::ThreadBinding) put(", thread=", quoted(loop.thread));
    if (!loop.annotations.empty()) {
      put(", annotations=");
      printAnnotations(loop.annotations);
    }
  }
  put("):\n");
  printSuite(loops_.back()->body);
  loops_.resize(outer);
  names_.endScope(scope);
}

void StmtPrinter::printIterators(const Block& block) {
  auto copiesLoop = [&](const BlockIter& iter) {
    return iter.kind <= IterKind::Reduce && std::ranges::any_of(loops_, [&](const For* loop) {
             return loop->var.same(iter.binding) && equal(loop->min, iter.domain.min) &&
                    equal(loop->extent, iter.domain.extent);
           });
  };
  for (auto iter = block.iters.begin(); iter != block.iters.end();) {
    auto runEnd = std::find_if_not(iter, block.iters.end(), copiesLoop);
    startLine();
    if (runEnd - iter > 1) {
      std::string kinds;
      std::vector<Expr> bindings;
      for (; iter != runEnd; ++iter) {
        put(kinds.empty() ? "" : ", ", declare(iter->var));
        kinds += iter->kind == IterKind::Spatial ? 'S' : 'R';
        bindings.push_back(iter->binding);
      }
      put(" = T.axis.remap(\"", kinds, "\", [");
      printList(bindings);
      put("])\n");
      continue;
    }
    DType type = iter->var.type();
    Range domain{cast(type, iter->domain.min), cast(type, iter->domain.extent)};
    put(declare(iter->var), " = T.axis.", kIterNames[static_cast<size_t>(iter->kind)], "(");
    if (!domain.min.is(0)) put("(", domain.min, ", ");
    printEnd(domain);
    put(domain.min.is(0) ? ", " : "), ", iter->binding);
    if (type != kInt32 && type != kInt64) put(", dtype=\"", type.name(), "\"");
    put(")\n");
    ++iter;
  }
}

void StmtPrinter::printRegions(std::string_view callee, const std::vector<Region>& regions) {
  startLine(callee);
  for (const Region& region : regions) {
    if (&region != regions.data()) put(", ");
    printRegion(region);
  }
  put(")\n");
}

void StmtPrinter::printBlockDeclarations(const Block& block) {
  for (const Buffer& buffer : block.allocations) {
    printAllocation(buffer, dialect_.release >= 24 ? "sblock_alloc_buffer" : "alloc_buffer");
  }
  for (const auto& [view, source] : block.matches) {
    startLine(names_.declare(view->id, view->name), " = T.match_buffer(");
    printRegion(source);
    put(", ");
    printBufferFields(view, source.buffer->type != kFloat32, {}, true);
    if (view->scope == "global" && source.buffer->scope != "global") put(", scope=\"global\"");
    put(")\n");
  }
}

void StmtPrinter::printBlock(const Block& block) {
  size_t scope = names_.beginScope();
  line("with T.", blockWord(), "(", quoted(block.name), "):");
  ++depth_;
  printIterators(block);
  if (block.predicate && !block.predicate.is(1)) line("T.where(", block.predicate, ")");
  // The lists come first, as in TVM's text, unless they name a buffer that the block declares.
  auto isOwn = [&](const Region& region) {
    return std::ranges::count(block.allocations, region.buffer) +
               std::ranges::count(block.matches, region.buffer, &MatchBuffer::view) !=
           0;
  };
  bool declaresFirst = std::ranges::any_of(block.reads, isOwn) || std::ranges::any_of(block.writes, isOwn);
  if (declaresFirst) printBlockDeclarations(block);
  printRegions("T.reads(", block.reads);
  printRegions("T.writes(", block.writes);
  if (!block.annotations.empty()) {
    startLine("T.", blockWord(), "_attr(");
    printAnnotations(block.annotations);
    put(")\n");
  }
  if (!declaresFirst) printBlockDeclarations(block);
  if (block.init) {
    line("with T.init():");
    printSuite(block.init);
  }
  --depth_;
  printSuite(block.body);
  names_.endScope(scope);
}

void StmtPrinter::printStore(const Store& store) {
  startLine();
  if (!store.mask) {
    printElement(store.buffer, store.indices, store.indices.size());
    put(" = ", store.value, "\n");
  } else if (dialect_.release >= 27) {
    put("T.masked_store(");
    printName(store.buffer);
    put(", ", store.value, ", ");
    for (const Expr& index : store.indices) put(index, ", ");
    put(store.mask, ")\n");
  } else {
    printName(store.buffer);
    put(".vstore([");
    printList(store.indices);
    put("], ", store.value, ", predicate=", store.mask, ")\n");
  }
}

void StmtPrinter::printIf(const If& branch, std::string_view keyword) {
  line(keyword, branch.condition, ":");
  printSuite(branch.then);
  if (const auto* next = branch.otherwise.as<If>()) {
    printIf(*next, "elif ");
  } else if (branch.otherwise) {
    line("else:");
    printSuite(branch.otherwise);
  }
}

void StmtPrinter::printLet(const Let& let) {
  // TVM has names for only a few vector types, and infers the rest.
  std::string type = let.var.type().isVector() ? "" : "T." + let.var.type().name();
  startLine(declare(let.var));
  if (dialect_.release >= 25) {
    put(": T.let", type.empty() ? "" : "[" + type + "]");
  } else if (!type.empty()) {
    put(": ", type);
  }
  put(" = ", let.value, "\n");
}

void StmtPrinter::printEvaluate(const Evaluate& evaluate) {
  const Expr& value = evaluate.value;
  if (value.op() == Op::Return && dialect_.release >= 26) {
    line("return ", value[0]);
  } else if (hasEffects(value.op()) || value.op() == Op::Assume) {
    line(isOldest() ? "T.evaluate(" : "", value, isOldest() ? ")" : "");
  } else if (!value.constant()) {
    line("T.evaluate(", value, ")");
  }
}

/// Writes the parameter list, and then the lines that match the handles in it.
void StmtPrinter::printParameters(const Function& function) {
  auto standsInSignature = [&](const Buffer& buffer) {
    auto isConstant = [](const Expr& expr) { return !expr || expr.constant(); };
    bool isSimple = buffer->strides.empty() && !buffer->elemOffset && buffer->scope == "global" &&
                    buffer->alignment == 0 && buffer->offsetFactor == 0 && buffer->axisSeparators.empty();
    return std::ranges::all_of(buffer->shape, isConstant) &&
           std::ranges::all_of(buffer->strides, isConstant) && isConstant(buffer->elemOffset) &&
           (isSimple || !isOldest());
  };
  for (const Param& param : function.params) {
    names_.declare(param.buffer ? param.buffer->id : param.var.id(), param.name());
  }
  std::vector<const Param*> matched;
  for (const Param& param : function.params) {
    if (&param != function.params.data()) put(", ");
    if (!param.buffer) {
      put(param.var, ": T.", param.var.type().name());
    } else if (standsInSignature(param.buffer)) {
      printName(param.buffer);
      put(isOldest() ? ": T.Buffer[" : ": T.Buffer(");
      printBufferFields(param.buffer, true, {}, true);
      put(isOldest() ? "]" : ")");
    } else {
      put(declare(param.var), ": T.handle");
      matched.push_back(&param);
    }
  }
  put("):\n");
  ++depth_;
  declarationsAt_ = out.size();
  printFunctionAttributes(function.attrs);
  if (freeVariables_.empty()) declarationsAt_ = out.size();
  for (const Param* param : matched) {
    startLine(*names_.find(param->buffer->id), " = T.match_buffer(", param->var, ", ");
    printBufferFields(param->buffer, false, {}, true);
    put(")\n");
  }
}

void StmtPrinter::printFunctionAttributes(const Annotations& attrs) {
  if (attrs.empty()) return;
  Annotations spelled;
  for (const auto& [key, value] : attrs.entries()) {
    spelled.set(key.starts_with("tir.") && dialect_.release >= 24 ? "tirx" + key.substr(3) : key, value);
  }
  startLine("T.func_attr(");
  printAnnotations(spelled);
  put(")\n");
}

void StmtPrinter::printFunction(const Function& function, std::string_view name) {
  std::vector<std::string_view> options;
  if (function.isPrivate && dialect_.release >= 14) options.emplace_back("private=True");
  if (dialect_.release >= 25) options.emplace_back("s_tir=True");
  line("@T.prim_func", options.empty() ? "" : fmt::format("({})", fmt::join(options, ", ")));
  startLine("def ", identifierFor(name), "(");
  printParameters(function);
  const auto* root = function.body.as<Block>();
  bool hidesRoot = root && isImplicitRoot(*root);
  if (hidesRoot) {
    line("# with T.", blockWord(), "(\"root\"):");
    printBlockDeclarations(*root);
  }
  --depth_;
  printSuite(hidesRoot ? root->body : function.body);

  std::string declarations;
  for (const Var& var : freeVariables_) {
    const std::string& spelled = *names_.find(var.id());
    std::string type = var.type().name();
    std::string value = isOldest()              ? fmt::format("var(\"{}\")", type)
                        : var.type().isVector() ? fmt::format("Var(\"{}\", \"{}\")", spelled, type)
                                                : type + "()";
    declarations += fmt::format("{}{} = T.{}\n", std::string(4 * (depth_ + 1), ' '), spelled, value);
  }
  out.insert(declarationsAt_, declarations);
}

std::string functionText(const Function& function, std::string_view name, Dialect dialect, int depth) {
  StmtPrinter printer(dialect, ExprPrinter::Style::Function, depth);
  printer.printFunction(function, name);
  return std::move(printer.out);
}

std::string importsFor(Dialect dialect, bool hasClass) {
  return fmt::format("{}# from tvm.script import {} as T\n\n",
                     hasClass ? "# from tvm.script import ir as I\n" : "",
                     dialect.release >= 24 ? "tirx" : "tir");
}

}  // namespace

std::string toText(const Stmt& stmt) {
  StmtPrinter printer({}, ExprPrinter::Style::Message, 0);
  printer.printLines(stmt);
  return std::move(printer.out);
}

std::string printFunction(const Function& function, Dialect dialect) {
  return importsFor(dialect, false) + functionText(function, function.name, dialect, 0);
}

std::string printModule(const Module& module) {
  bool hasClass = !module.className.empty();
  std::vector<std::string> sections;
  // Each pair is registered before a later definition can take one of its names.
  for (const auto& [name, description, implementation] : module.intrinsics) {
    std::string first = identifierFor(description.name);
    std::string second =
        identifierFor(implementation.name + (implementation.name == description.name ? "_impl" : ""));
    sections.push_back(functionText(description, first, module.dialect, 0));
    sections.push_back(functionText(implementation, second, module.dialect, 0));
    sections.push_back(fmt::format("TensorIntrin.register({}, {}, {})\n", quoted(name), first, second));
  }
  if (hasClass) {
    sections.push_back(fmt::format("@{}.ir_module\nclass {}:\n",
                                   module.dialect.release < 12 ? "tvm.script" : "I",
                                   identifierFor(module.className)));
  }
  for (const Function& function : module.functions) {
    if (!hasClass) sections.emplace_back();
    if (hasClass && &function != module.functions.data()) sections.back() += '\n';
    sections.back() += functionText(function, function.name, module.dialect, hasClass ? 1 : 0);
  }
  if (module.hasSchedule()) sections.push_back(module.scheduleText);
  return fmt::format("{}{}", importsFor(module.dialect, hasClass), fmt::join(sections, "\n\n"));
}

}  // namespace tirc
