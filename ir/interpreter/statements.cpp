#include "tirc/ir/interpreter/program.h"
#include "tirc/ir/traverse.h"

namespace tirc::interpreter {
namespace {

int64_t integerOf(const Node& node) { return node().number.integer; }

std::vector<int64_t> integersOf(const std::vector<const Node*>& nodes) {
  std::vector<int64_t> values;
  for (const Node* node : nodes) values.push_back(integerOf(*node));
  return values;
}

std::vector<std::vector<bool>> nothingOf(const std::vector<int64_t>& shape) {
  std::vector<std::vector<bool>> needed;
  for (const int64_t extent : shape) needed.emplace_back(std::max<int64_t>(extent, 0));
  return needed;
}

}  // namespace

Program::Program(const std::vector<Var>& variables) {
  for (const Var& var : variables) declare(var);
}

Program::Program(const Function& function, bool tracksTolerances)
    : function_(function), tracksTolerances_(tracksTolerances) {
  for (const Var& size : symbolicSizes(function)) declare(size);
  for (const Param& param : function.params) {
    declare(param.var);
    if (param.buffer) declare(param.buffer, &memories_.emplace_back(param.buffer, true));
  }
  body_ = &compile(function.body);
}

View& Program::declare(const Buffer& buffer, Memory* memory) {
  View& view = viewStorage_.emplace_back(View{memory, 0, std::vector<View::Axis>(buffer.rank())});
  views_[buffer] = &view;
  // Needs are marked by the owner's indices, which an access through another view does not have.
  const bool isOwner = memory->owner() == buffer;
  memory->canBeSampled = isOwner && loops_.empty();
  if (isOwner) allocationDepths_[buffer] = loops_.size();
  return view;
}

void Program::clearNeeds(const Arguments& arguments) {
  for (Memory& memory : memories_) {
    memory.needed.clear();
    if (memory.isParameter() && memory.canBeSampled && memory.isStoredTo) {
      memory.needed = nothingOf(arguments.values[*parameterIndex(function_, memory.owner())].shape);
    }
  }
}

bool Program::run(const Arguments& arguments, Pass pass, int64_t stepLimit) {
  const std::vector<Var> sizes = symbolicSizes(function_);
  TIRC_CHECK(arguments.values.size() == function_.params.size() && arguments.sizes.size() == sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) *slotOf(sizes[i]) = {{arguments.sizes[i]}};
  for (size_t i = 0; i < function_.params.size(); ++i) {
    const Param& param = function_.params[i];
    const Array& array = arguments.values[i];
    if (param.buffer) {
      TIRC_CHECK(array.type == param.buffer->type && array.shape.size() == param.buffer.rank());
      memoryOf(param.buffer).attach(array);
      views_.at(param.buffer)->cover(array);
    } else if (array) {
      for (int lane = 0; lane < array.type.lanes; ++lane) slotOf(param.var)[lane] = {array.get(lane)};
    }
  }
  pass_ = pass;
  needsGrew_ = false;
  stepLimit_ = stepLimit;
  unwrittenReads_.clear();
  unwrittenOutputs_.clear();
  try {
    (*body_)();
  } catch (const Stop&) {
    if (steps_ > stepLimit_) return false;
  }
  for (const auto& [place, output] : unwrittenOutputs_)
    requireWritten(output.tolerance, output.store, "is stored in a parameter here");
  return !needsGrew_;
}

const Node& Program::compile(const Stmt& stmt) {
  const auto inOrder = [&](std::vector<const Node*> steps, const Stmt& body) -> const Node& {
    steps.push_back(&compile(body));
    return closure([steps = std::move(steps)](int) {
      for (const Node* step : steps) (*step)();
      return Value{};
    });
  };
  return *match(
      stmt, [&](const Seq& sequence) { return &compileSequence(sequence); },
      [&](const For& loop) { return &compileLoop(loop); },
      [&](const Block& block) { return &compileBlock(block); },
      [&](const Store& store) { return &compileStore(store); },
      [&](const If& branch) {
        const Stmt otherwise = branch.otherwise ? branch.otherwise : noOp();
        const Node& condition = compileControl(branch.condition, branch.span, {branch.then, otherwise});
        return &closure([&condition, &first = compile(branch.then), &second = compile(otherwise)](int) {
          return integerOf(condition) != 0 ? first() : second();
        });
      },
      [&](const Let& let) {
        const Node& binding = compileBinding(let.var, let.value, false);
        return &closure([this, &binding, &body = compile(let.body)](int) {
          ++steps_;
          binding();
          return body();
        });
      },
      [&](const While& loop) {
        const Node& condition = compileControl(loop.condition, loop.span, {loop.body});
        return &closure([this, &condition, &body = compile(loop.body)](int) {
          while (integerOf(condition) != 0) {
            body();
            if (isGuessing()) break;
            if (steps_ > stepLimit_) throw Stop{};
          }
          return Value{};
        });
      },
      [&](const Assert& check) {
        return &closure([this, check, &condition = compileControl(check.condition, check.span, {})](int) {
          if (integerOf(condition) != 0 || isGuessing()) return Value{};
          throw error("kernel-failed", "an assertion in the kernel failed: {}", check.message)
              .at(function_.locate(check.span));
        });
      },
      [&](const Evaluate& evaluation) { return &compileControl(evaluation.value, evaluation.span, {}); },
      [&](const Allocate& allocate) {
        std::vector<const Node*> steps;
        for (const Buffer& buffer : allocate.buffers) steps.push_back(&compileAllocation(buffer));
        return &inOrder(std::move(steps), allocate.body);
      },
      [&](const DeclBuffer& declaration) {
        return &inOrder({&compileView(declaration.view, &memoryOf(declaration.source), false)},
                        declaration.body);
      },
      [&](const Attr& attribute) { return &compile(attribute.body); });
}

/// An expression that decides whether, or how often, the governed statements run.
const Node& Program::compileControl(const Expr& expr, Span span, const std::vector<Stmt>& governed) {
  return closure([this, &node = compile(expr), span, governed](int) {
    ++steps_;
    const Value value = node();
    if (value.tolerance == 0) return value;
    requireWritten(value.tolerance, span, "decides what runs here");
    for (const Stmt& stmt : governed) {
      walk(stmt, [&](const Stmt& inner) {
        if (const auto* store = inner.as<Store>()) memoryOf(store->buffer).loseTrack();
      });
    }
    return value;
  });
}

const Node& Program::compileSequence(const Seq& sequence) {
  std::vector<const Node*> steps;
  for (const Stmt& stmt : sequence.stmts) steps.push_back(&compile(stmt));
  return closure([this, steps = std::move(steps)](int) {
    for (size_t i = 0; i < steps.size(); ++i) (*steps[pass_ == Pass::Survey ? steps.size() - 1 - i : i])();
    return Value{};
  });
}

const Node& Program::compileLoop(const For& loop) {
  const Node& min = compileControl(loop.min, loop.span, {loop.body});
  const Node& extent = compileControl(loop.extent, loop.span, {loop.body});
  Value* slot = declare(loop.var);
  loops_.emplace_back();
  const Node& body = compile(loop.body);
  Loop filter = std::move(loops_.back());
  loops_.pop_back();
  return closure([this, &min, &extent, &body, slot, filter = std::move(filter), type = loop.var.type()](int) {
    const bool filters = pass_ != Pass::Whole && filter.fixesAnIndex && !filter.alwaysNeeded;
    const auto first = static_cast<uint64_t>(integerOf(min));
    const int64_t count = integerOf(extent);
    for (int64_t i = 0; i < count; ++i) {
      *slot = {{wrap(first + i, type)}};
      if (!filters || isNeeded(filter)) body();
      if (steps_ > stepLimit_) throw Stop{};
    }
    return Value{};
  });
}

const Node& Program::compileBinding(const Var& var, const Expr& value, bool isIterator) {
  const Node& node = compile(value);
  return closure([&node, slot = declare(var, value, isIterator), lanes = var.type().lanes](int) {
    for (int lane = 0; lane < lanes; ++lane) slot[lane] = node(lane);
    return Value{};
  });
}

const Node& Program::compileBlock(const Block& block) {
  const Stmt init = block.init ? block.init : noOp();
  const Node* predicate =
      block.predicate ? &compileControl(block.predicate, block.span, {init, block.body}) : nullptr;
  std::vector<std::pair<Value*, const Node*>> bindings;
  std::vector<std::pair<const Value*, const Node*>> reductionStarts;
  for (const BlockIter& iter : block.iters) {
    const Node& binding = compile(iter.binding);
    bindings.emplace_back(declare(iter.var, iter.binding, true), &binding);
    if (iter.kind == IterKind::Reduce)
      reductionStarts.emplace_back(slotOf(iter.var), &compile(iter.domain.min));
  }
  std::vector<const Node*> buffers;
  for (const Buffer& buffer : block.allocations) buffers.push_back(&compileAllocation(buffer));
  for (const MatchBuffer& match : block.matches) buffers.push_back(&compileMatch(match));
  const Node* first = block.init ? &compile(block.init) : nullptr;
  return closure([=, &body = compile(block.body)](int) {
    if (predicate != nullptr && integerOf(*predicate) == 0) return Value{};
    for (const auto& [slot, binding] : bindings) *slot = (*binding)();
    for (const Node* buffer : buffers) (*buffer)();
    const auto isAtStart = [](const auto& start) {
      return start.first->number.integer == integerOf(*start.second);
    };
    if (first != nullptr && std::all_of(reductionStarts.begin(), reductionStarts.end(), isAtStart))
      (*first)();
    return body();
  });
}

const Node& Program::compileAllocation(const Buffer& buffer) {
  return compileView(buffer, &memories_.emplace_back(buffer, false), true);
}

const Node& Program::compileView(const Buffer& buffer, Memory* memory, bool allocates) {
  // An offset that nothing binds comes from `offset_factor`, and may be any multiple of it.
  const bool hasOffset = buffer->elemOffset && (buffer->elemOffset.kind() != ExprKind::Var ||
                                                variables_.contains(Var::from(buffer->elemOffset)));
  if (buffer->elemOffset && !hasOffset) declare(Var::from(buffer->elemOffset));
  return closure([=, this, shape = compile(buffer->shape), strides = compile(buffer->strides),
                  offset = hasOffset ? &compile(buffer->elemOffset) : nullptr,
                  &view = declare(buffer, memory)](int) {
    Array form = Array::borrow(buffer->type, integersOf(shape), nullptr);
    if (!strides.empty()) form.strides = integersOf(strides);
    if (offset != nullptr) form.offset = integerOf(*offset);
    view.cover(form);
    if (!allocates) return Value{};
    memory->allocate(form);
    if (pass_ != Pass::Whole && memory->canBeSampled && memory->needed.empty())
      memory->needed = nothingOf(form.shape);
    return Value{};
  });
}

const Node& Program::compileMatch(const MatchBuffer& match) {
  const View& source = *views_.at(match.source.buffer);
  std::vector<const Node*> mins;
  std::vector<const Node*> extents;
  for (const Range& range : match.source.ranges) {
    mins.push_back(&compile(range.min));
    extents.push_back(&compile(range.extent));
  }
  View& view = declare(match.view, source.memory);
  std::vector<std::pair<Value*, const int64_t*>> bound;
  const auto bindIfFree = [&](const Expr& expr, const int64_t* value) {
    if (expr.as<VarNode>() != nullptr && !variables_.contains(Var::from(expr)))
      bound.emplace_back(declare(Var::from(expr)), value);
  };
  for (size_t axis = 0; axis < match.view.rank(); ++axis) {
    bindIfFree(match.view->shape[axis], &view.axes[axis].extent);
    if (!match.view->strides.empty()) bindIfFree(match.view->strides[axis], &view.axes[axis].stride);
  }
  int64_t& offset = slots_.emplace_back(1)[0].number.integer;
  bindIfFree(match.view->elemOffset, &offset);
  return closure([=, &source, &view, &offset, elementBytes = match.source.buffer->type.bytes()](int) {
    const size_t dropped = mins.size() - view.axes.size();
    bool isInside = true;
    view.firstPlace = source.firstPlace;
    for (size_t axis = 0; axis < mins.size(); ++axis) {
      const View::Axis& outer = source.axes[axis];
      const int64_t min = integerOf(*mins[axis]);
      const int64_t extent = integerOf(*extents[axis]);
      view.firstPlace += min * outer.stride * elementBytes;
      if (axis < dropped) {
        isInside = isInside && min >= outer.begin && min < outer.end;
      } else {
        view.axes[axis - dropped] = {extent, outer.stride, std::max<int64_t>(0, outer.begin - min),
                                     isInside ? std::min(extent, outer.end - min) : 0};
      }
    }
    offset = view.firstPlace / elementBytes;
    for (const auto& [slot, value] : bound) *slot = {{*value}};
    return Value{};
  });
}

}  // namespace tirc::interpreter
