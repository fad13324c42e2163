#include "tirc/schedule/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "tirc/schedule/arguments.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/storage.h"
#include "tirc/schedule/step_checks.h"

namespace tirc {
namespace {

constexpr std::string_view kEntryName = "main";

NodeId idOf(const Output& output) {
  return std::visit(
      Overloaded{[](const IntArg&) { return NodeId{0}; }, [](const auto& ref) { return ref.id; }}, output);
}

/// Calls `visit` on each BlockRef, LoopRef and IntArg in a field.
template <class Visitor>
void forEachHandle(const Field& field, Visitor visit) {
  auto visitNested = [&]<class T>(const auto& self, T& value) {
    if constexpr (std::is_same_v<T, BlockRef> || std::is_same_v<T, LoopRef> || std::is_same_v<T, IntArg>) {
      visit(value);
    } else if constexpr (std::is_same_v<T, BlockOrLoop> || std::is_same_v<T, LoopOrBlocks>) {
      std::visit([&](auto& chosen) { self(self, chosen); }, value);
    } else if constexpr (kReturns<T> == Returns::List) {
      for (auto& item : value) self(self, item);
    }
  };
  std::visit([&](auto* pointer) { visitNested(visitNested, *pointer); }, field.pointer);
}

/// A trace holds a map's axis separators as a step of their own, so they are taken out of `fields` here.
std::unique_ptr<Step> takeSeparators(const std::vector<Field>& fields) {
  auto* map = findField<IndexMap>(fields);
  if (!map || map->separators.empty()) return nullptr;
  const BufferRef* buffer = mappedBuffer(fields);
  if (!buffer) throw error("bad-argument", "only the map of a buffer's layout can have an axis separator");
  SetAxisSeparator next{*findField<BlockRef>(fields), {*buffer->side, buffer->index}};
  next.separators.assign(map->separators.begin(), map->separators.end());
  map->separators.clear();
  return std::make_unique<StepOf<SetAxisSeparator>>(std::move(next));
}

}  // namespace

/// Brings a step's arguments to canonical form. It runs the queries that give its handles their variables.
class Schedule::Resolver {
 public:
  Resolver(Schedule& schedule, const std::vector<Field>& fields) : schedule_(schedule), fields_(fields) {}

  /// Returns the function that the step applies to.
  size_t resolve() {
    function_ = chooseFunction();
    for (const Field& field : fields_) {
      forEachHandle(field, [this](auto& handle) { resolveHandle(handle); });
      std::visit([&](auto* value) { resolveValue(*value, field); }, field.pointer);
    }
    return function_;
  }

 private:
  size_t chooseFunction() const {
    std::optional<size_t> chosen;
    bool namesBlock = false;
    auto consider = [&](const auto& handle) {
      namesBlock = namesBlock || std::holds_alternative<BlockRef>(Output(handle));
      if (idOf(handle) == 0) return;
      size_t holder = schedule_.functionHolding(idOf(handle), handle.variable);
      if (chosen.value_or(holder) != holder) {
        throw error("bad-argument", "the arguments belong to two functions, `{}` and `{}`",
                    schedule_.functions_[*chosen].name, schedule_.functions_[holder].name);
      }
      chosen = holder;
    };
    for (const Field& field : fields_) {
      forEachHandle(field, consider);
      if (!(field.flags & Field::FunctionName)) continue;
      std::string& name = *std::get<std::string*>(field.pointer);
      chosen = name.empty() ? schedule_.workingFunction() : schedule_.functionNamed(name);
      name = schedule_.standsAlone_ ? kEntryName : schedule_.functions_[*chosen].name;
    }
    if (chosen) return *chosen;
    // Steps such as sample_categorical belong to no function.
    return namesBlock ? schedule_.workingFunction() : schedule_.working_.value_or(0);
  }

  const Function& function() const { return schedule_.functions_[function_]; }

  /// Gives the handle the variable that stands for its statement, if one does.
  template <class Ref>
  bool findVariable(Ref& ref) const {
    const std::vector<Variable>& variables = schedule_.variables_;
    auto isIt = [&](const Variable& variable) {
      return std::holds_alternative<Ref>(variable.value) && idOf(variable.value) == ref.id;
    };
    if (ref.variable >= 0 && ref.variable < variables.size() && isIt(variables[ref.variable])) return true;
    auto found = std::find_if(variables.rbegin(), variables.rend(), isIt);
    if (found != variables.rend()) ref = std::get<Ref>(found->value);
    return found != variables.rend();
  }

  void resolveHandle(BlockRef& block) {
    if (block.id == 0) {
      block = schedule_.run(GetBlock{block.name, function().name});
      return;
    }
    if (findVariable(block)) return;
    Path path = livePath(function(), block);
    const std::string& name = path.back().to<Block>().name;
    if (blocksNamed(function(), name).size() > 1 && scopeIndex(path)) {
      schedule_.run(GetChildBlocks{BlockRef(scopeOf(path).back().id())});
      if (findVariable(block)) return;
    }
    block = schedule_.run(GetBlock{name, function().name});
  }

  void resolveHandle(LoopRef& loop) {
    if (findVariable(loop)) return;
    Path path = livePath(function(), loop);
    std::vector<Stmt> blocks = childBlocks(path.back());
    if (blocks.empty()) {
      throw error("bad-argument", "loop `{}` holds no block, so a trace has no way to refer to it",
                  path.back().to<For>().var.name())
          .at(function().locate(path.back().span()));
    }
    schedule_.run(GetLoops{BlockRef(blocks.front().id())});
    TIRC_CHECK(findVariable(loop));
  }

  /// A number that was sampled in another fork is a plain number here.
  void resolveHandle(IntArg& number) const {
    if (number.variable < 0) return;
    const std::vector<Variable>& variables = schedule_.variables_;
    const auto* known =
        number.variable < variables.size() ? std::get_if<IntArg>(&variables[number.variable].value) : nullptr;
    if (!known || known->value != number.value) number.variable = -1;
  }

  void resolveValue(BufferRef& buffer, const Field& field) const {
    resolveBuffer(function(), livePath(function(), *findField<BlockRef>(fields_)).back().to<Block>(), buffer,
                  requiredSide(field));
  }

  void resolveValue(AnnotationArg& annotation, const Field& /*field*/) const {
    annotation.value = canonicalAnnotation(annotation.value);
    IntArg number;
    number.value = annotation.value.integer();
    number.variable = annotation.variable;
    resolveHandle(number);
    annotation.variable = number.variable;
  }

  void resolveValue(IndexMap& map, const Field& /*field*/) const { map = withFreeNames(std::move(map)); }

  void resolveValue(PadValue& padding, const Field& /*field*/) const {
    completePadValue(padding, mappedBuffer(fields_)->buffer, *findField<IndexMap>(fields_));
  }

  template <class T>
  void resolveValue(T& /*value*/, const Field& /*field*/) const {}

  Schedule& schedule_;
  const std::vector<Field>& fields_;
  size_t function_ = 0;
};

Schedule::Schedule(Function function, std::vector<TensorIntrinsic> intrinsics)
    : Schedule(std::vector{std::move(function)}, std::move(intrinsics)) {
  standsAlone_ = true;
}

Schedule::Schedule(std::vector<Function> functions, std::vector<TensorIntrinsic> intrinsics)
    : functions_(std::move(functions)),
      layouts_(functions_.size()),
      intrinsics_(std::make_shared<const std::vector<TensorIntrinsic>>(std::move(intrinsics))) {
  TIRC_CHECK(!functions_.empty());
  auto entry = std::ranges::find(functions_, kEntryName, &Function::name);
  if (entry != functions_.end()) working_ = entry - functions_.begin();
  if (functions_.size() == 1) working_ = 0;
}

std::vector<Output> Schedule::runStep(std::unique_ptr<Step> step) {
  size_t instructionCount = trace_.size();
  size_t variableCount = variables_.size();
  try {
    std::vector<Field> fields = step->fields();
    size_t function = Resolver(*this, fields).resolve();
    std::unique_ptr<Step> separators = takeSeparators(fields);
    if (!separators) return applyAndRecord(std::move(step), function);
    std::vector<Output> outputs;
    attemptOn(function, [&] {
      outputs = applyAndRecord(std::move(step), function);
      runStep(std::move(separators));
      return true;
    });
    return outputs;
  } catch (...) {
    // Only queries have been recorded so far.
    trace_.resize(instructionCount);
    variables_.resize(variableCount);
    throw;
  }
}

bool Schedule::attemptOn(size_t function, Callback<bool()> steps) {
  auto undo = [this, function, instructionCount = trace_.size(), variableCount = variables_.size(),
               before = functions_[function], layouts = layouts_[function], random = random_] {
    for (; trace_.size() > instructionCount; trace_.pop_back())
      TIRC_CHECK(trace_.back()->function == function);
    variables_.resize(variableCount);
    functions_[function] = before;
    layouts_[function] = layouts;
    random_ = random;
  };
  try {
    if (steps()) return true;
  } catch (...) {
    undo();
    throw;
  }
  undo();
  return false;
}

std::vector<Output> Schedule::applyAndRecord(std::unique_ptr<Step> step, size_t function) {
  Edit edit{.function = functions_[function],
            .parameterLayouts = layouts_[function],
            .intrinsics = intrinsics_.get(),
            .random = random_,
            .rehearsal = rehearsal_};
  std::vector<Output> outputs = step->apply(edit);
  checkStep(functions_[function], edit, step->info().method);

  functions_[function] = std::move(edit.function);
  layouts_[function] = std::move(edit.parameterLayouts);
  random_ = edit.random;
  rehearsal_ = std::move(edit.rehearsal);
  for (Output& output : outputs) {
    const auto* number = std::get_if<IntArg>(&output);
    if (number && !number->value) continue;
    std::visit([&](auto& handle) { handle.variable = static_cast<int>(variables_.size()); }, output);
    variables_.push_back({output, function});
  }
  trace_.push_back(std::make_shared<const Instruction>(Instruction{std::move(step), outputs, function}));
  return outputs;
}

void Schedule::workOn(std::string_view functionName) { working_ = functionNamed(functionName); }

size_t Schedule::functionNamed(std::string_view name) const {
  if (working_ && functions_[*working_].name == name) return *working_;
  auto found = std::ranges::find(functions_, name, &Function::name);
  if (found != functions_.end()) return found - functions_.begin();
  // TVM calls a function `main` when it schedules it alone.
  if (functions_.size() == 1 && name == kEntryName) return 0;
  std::vector<std::string> names;
  for (const Function& function : functions_) names.push_back(function.name);
  throw error("unknown-function", "there is no function called `{}`", name)
      .note("the functions are " + listNames(names))
      .help(suggestName(name, names));
}

size_t Schedule::workingFunction() const {
  if (working_) return *working_;
  throw error("ambiguous-function", "there are {} functions and none is called `main`", functions_.size())
      .help(fmt::format("choose one with `sch.work_on(\"{}\")`, or give `func_name` to get_block",
                        functions_.front().name));
}

size_t Schedule::functionHolding(NodeId id, int variable) const {
  if (variable >= 0 && variable < variables_.size() && idOf(variables_[variable].value) == id) {
    return variables_[variable].function;
  }
  size_t likeliest = working_.value_or(0);
  if (functions_.size() == 1 || !findPath(functions_[likeliest].body, id).empty()) return likeliest;
  auto found =
      std::ranges::find_if(functions_, [&](const Function& f) { return !findPath(f.body, id).empty(); });
  return found == functions_.end() ? likeliest : found - functions_.begin();
}

const Function& Schedule::function() const { return functions_[workingFunction()]; }

const Function& Schedule::functionOf(const BlockRef& block) const {
  return block.id == 0 ? function() : functions_[functionHolding(block.id, block.variable)];
}

const std::vector<ParameterLayout>& Schedule::parameterLayouts() const { return layouts_[workingFunction()]; }

const For& Schedule::get(const LoopRef& loop) const {
  return livePath(functions_[functionHolding(loop.id, loop.variable)], loop).back().to<For>();
}

const Block& Schedule::get(const BlockRef& block) const {
  const Function& holder = functionOf(block);
  return livePath(holder, block.id == 0 ? findBlock(holder, block.name) : block).back().to<Block>();
}

Buffer Schedule::get(const BlockRef& block, BufferRef buffer) const {
  resolveBuffer(functionOf(block), get(block), buffer, std::nullopt);
  return buffer.buffer;
}

}  // namespace tirc
