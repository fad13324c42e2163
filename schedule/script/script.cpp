// Runs a script: Python's evaluator, with the schedule as one more kind of object.

#include "tirc/schedule/script/script.h"

#include <algorithm>
#include <array>

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/arguments.h"
#include "tirc/schedule/registry.h"
#include "tirc/schedule/script/inspect.h"
#include "tirc/schedule/script/values.h"
#include "tirc/schedule/trace/history.h"
#include "tirc/schedule/trace/progress.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

using python::Argument;
using python::makeObject;
using python::Node;
using python::Syntax;
using python::Value;

/// Unwinds the evaluator when `upto` steps have run.
struct EnoughSteps {};

/// A step takes longer as the program grows, so in a very long one it counts for more. That ends a script
/// which adds blocks for ever.
int64_t excessStatements(const Schedule& schedule) {
  constexpr int64_t kFreeStatements = 4000;
  int64_t excess = 0;
  for (const Function& function : schedule.functions()) {
    const auto* root = function.body.as<Block>();
    const auto* statements = root ? root->body.as<Seq>() : nullptr;
    if (statements) excess += std::max<int64_t>(std::ssize(statements->stmts) - kFreeStatements, 0);
  }
  return excess;
}

class Method : public python::Object {
 public:
  using Body = std::function<Value(const python::Call&)>;

  explicit Method(Body body) : body_(std::move(body)) {}
  std::string describe() const override { return "a method"; }
  Value call(const python::Call& call) const override { return body_(call); }

 private:
  Body body_;
};

/// Matches a call's arguments to the fields of a new step.
std::unique_ptr<Step> stepOf(const Schedule& schedule, const Primitive& primitive, python::Call call) {
  std::unique_ptr<Step> step = primitive.make();
  std::vector<Field> fields = step->fields();
  for (Argument& argument : call.arguments) {
    argument.keyword = std::string(currentKeyword(*primitive.info, argument.keyword));
  }
  if (!fields.empty() && (fields.front().flags & Field::Variadic)) {
    auto keywords = call.arguments.begin() + call.positionalCount();
    std::vector<Value> items;
    for (auto argument = call.arguments.begin(); argument != keywords; ++argument)
      items.push_back(argument->value);
    Argument list{"", python::makeList(std::move(items)), call.location.span};
    call.arguments.insert(call.arguments.erase(call.arguments.begin(), keywords), std::move(list));
  }
  std::vector<std::string_view> names;
  for (const Field& field : fields) names.push_back(field.name);
  size_t required =
      std::ranges::count_if(fields, [](const Field& f) { return !(f.flags & Field::Optional); });
  std::vector<const Argument*> bound = call.bind(primitive.info->method, names, required);

  FieldAssigner assigner(schedule, fields, &call.evaluator);
  for (size_t index = 0; index < fields.size(); ++index) {
    try {
      if (bound[index]) assigner.assign(fields[index], bound[index]->value);
    } catch (Error& refusal) {
      blameStep(refusal, {call.location.source, bound[index]->span}, "");
      throw;
    }
  }
  return step;
}

/// `sch.mod` and `sch.trace`, which a script can only print.
class Printable : public python::Object {
 public:
  Printable(std::string text, const ReplayOptions& options) : text_(std::move(text)), options_(options) {}
  std::string describe() const override { return "text to print"; }
  std::optional<Value> asOperand() const override { return Value{text_}; }
  std::vector<std::string> attributeNames() const override { return {"script", "show"}; }

  std::optional<Value> attribute(std::string_view name) const override {
    if (name != "script" && name != "show") return std::nullopt;
    return makeObject<Method>(
        [text = text_, &options = options_, shows = name == "show"](const python::Call&) {
          if (shows && options.print) options.print(text);
          return shows ? Value{} : Value{text};
        });
  }

 private:
  std::string text_;
  const ReplayOptions& options_;
};

class ScheduleObject : public python::Object {
 public:
  ScheduleObject(Progress& progress, bool isSaved) : progress_(progress), isSaved_(isSaved) {}

  std::string describe() const override { return "a schedule"; }

  std::optional<Value> attribute(std::string_view name) const override {
    if (const Primitive* primitive = findPrimitiveByMethod(name)) {
      return makeObject<Method>(
          [*this, primitive](const python::Call& call) { return apply(*primitive, call); });
    }
    for (const auto& [known, body] : methods()) {
      if (known == name)
        return makeObject<Method>([*this, body](const python::Call& call) { return (this->*body)(call); });
    }
    if (name == "mod") return makeObject<Printable>(programText(), progress_.options);
    if (name == "trace") return makeObject<Printable>(traceToPython(schedule().trace()), progress_.options);
    return std::nullopt;
  }

  std::vector<std::string> attributeNames() const override {
    std::vector<std::string> names = {"mod", "trace", "get_sblock"};
    for (const Primitive& primitive : allPrimitives()) names.emplace_back(primitive.info->method);
    for (const auto& method : methods()) names.emplace_back(method.first);
    return names;
  }

 private:
  using Body = Value (ScheduleObject::*)(const python::Call&) const;

  /// The methods that are not steps.
  static std::array<std::pair<std::string_view, Body>, 6> methods() {
    return {{{"can_decompose_padding", &ScheduleObject::canDecomposePadding},
             {"get", &ScheduleObject::get},
             {"remove_rv", &ScheduleObject::forget},
             {"seed", &ScheduleObject::seed},
             {"show", &ScheduleObject::show},
             {"work_on", &ScheduleObject::workOn}}};
  }

  static const Value& onlyArgument(const python::Call& call, std::string_view callee, std::string_view name) {
    return call.bind(callee, {name}, 1).front()->value;
  }

  Schedule& schedule() const { return progress_.schedule; }

  std::string programText() const {
    std::string text;
    for (const Function& function : schedule().functions()) text += printFunction(function);
    return text;
  }

  Value apply(const Primitive& primitive, const python::Call& call) const {
    if (progress_.isDone()) throw EnoughSteps{};
    std::unique_ptr<Step> step = stepOf(schedule(), primitive, call);
    Returns returns = step->returns();
    std::vector<Value> results;
    try {
      for (const Output& output : progress_.run(std::move(step), isSaved_))
        results.push_back(toValue(output));
    } catch (Error& refusal) {
      if (call.location.source)
        blameStep(refusal, call.location, fmt::format("step {} of the schedule", progress_.steps() + 1));
      throw;
    }
    call.evaluator.spend(excessStatements(schedule()));
    if (returns == Returns::List) return python::makeList(std::move(results));
    return results.empty() ? Value{} : results.front();
  }

  Value canDecomposePadding(const python::Call& call) const {
    std::unique_ptr<Step> step = stepOf(schedule(), *findPrimitiveByMethod("decompose_padding"), call);
    try {
      Schedule(schedule()).runStep(std::move(step));
      return {true};
    } catch (const Error&) {
      return {false};
    }
  }

  Value get(const python::Call& call) const {
    try {
      return inspect(schedule(), onlyArgument(call, "get", "rand_var_or_sref"));
    } catch (Error& refusal) {
      if (!refusal.diagnostic().labels.empty()) blameStep(refusal, call.location, "");
      throw;
    }
  }

  /// Handles cost nothing to keep.
  Value forget(const python::Call& call) const {
    onlyArgument(call, "remove_rv", "rand_var");
    return {};
  }

  Value seed(const python::Call& call) const {
    schedule().seed(onlyArgument(call, "seed", "seed").toInteger());
    return {};
  }

  Value show(const python::Call& /*call*/) const {
    if (progress_.options.print) progress_.options.print(programText() + traceToPython(schedule().trace()));
    return {};
  }

  Value workOn(const python::Call& call) const {
    schedule().workOn(onlyArgument(call, "work_on", "func_name").toString());
    return {};
  }

  Progress& progress_;
  bool isSaved_;
};

/// TVM 0.9 printed `(int64)4` in lambdas, which is not Python.
python::Tree parseScript(const Source& source) {
  try {
    return python::parse(source);
  } catch (const Error&) {
    llvm::Regex oldCast(R"(\((int64)\)(-?[0-9]+))");
    if (!oldCast.match(source->text)) throw;
    SourceFile repaired = *source;
    while (oldCast.match(repaired.text)) repaired.text = oldCast.sub(R"(T.\1(\2))", repaired.text);
    return python::parse(std::make_shared<const SourceFile>(std::move(repaired)));
  }
}

/// `sch = tir.Schedule(...)`, which a script taken from a TVM program starts with.
bool makesSchedule(const Node* statement) {
  return statement->kind == Syntax::Assign && (*statement)[0].kind == Syntax::Call &&
         (*statement)[0][0].text == "Schedule" && (*statement)[1].text == "sch";
}

/// The function that a file defines for tirc to call, or null if its statements are the schedule.
const Node* findEntry(const python::Tree& tree) {
  for (std::string_view name : {"schedule", "apply_trace"}) {
    for (const Node* statement : tree.root->children) {
      if (statement->kind == Syntax::Def && statement->text == name) return statement;
    }
  }
  return nullptr;
}

bool mentions(const Node* node, std::string_view name) {
  if (!node) return false;
  return (node->kind == Syntax::Name && node->text == name) ||
         std::ranges::any_of(node->children, [&](const Node* child) { return mentions(child, name); });
}

/// Names that TVM prints in a trace's lambdas without defining them.
void defineTraceNames(python::Evaluator& evaluator, const Schedule& schedule) {
  for (const char* name : {"floordiv", "floormod"})
    evaluator.setGlobal(name, {python::Symbol{fmt::format("T.{}", name)}});
  if (schedule.functions().size() > 1) return;
  for (const Var& size : symbolicSizes(schedule.function())) evaluator.setGlobal(size.name(), {Expr(size)});
}

void runStatements(Progress& progress, python::Evaluator& evaluator, python::Tree tree) {
  std::vector<const Node*> statements(tree.root->children.begin(), tree.root->children.end());
  std::erase_if(statements, makesSchedule);
  auto isDefinition = [](const Node* node) {
    return node->kind == Syntax::Def || node->kind == Syntax::Class;
  };
  auto definition = std::ranges::find_if(statements, isDefinition);
  auto usesSchedule = [&](const Node* node) { return !isDefinition(node) && mentions(node, "sch"); };
  if (definition != statements.end() && std::ranges::none_of(statements, usesSchedule)) {
    throw error("no-schedule", "{} has definitions, but nothing that applies them to `sch`",
                tree.source->path)
        .at({tree.source, (*definition)->span})
        .help("name the function `schedule(sch)`, or call it with `sch` at the top level");
  }
  Node suite = *tree.root;
  suite.children = statements;
  tree.root = &suite;
  evaluator.setGlobal("sch", makeObject<ScheduleObject>(progress, false));
  evaluator.run(tree);
}

}  // namespace

Value callScheduleMethod(Schedule& schedule, std::string_view name, const python::Call& call) {
  const ReplayOptions options;
  Progress progress(schedule, options);
  return call.evaluator.attribute(makeObject<ScheduleObject>(progress, false), name).object()->call(call);
}

void applyScript(Progress& progress, const Source& source) {
  if (llvm::StringRef(source->text).trim().empty()) {
    throw error("no-schedule", "{} is empty", source->path).help("`-s none` leaves the kernel as it is");
  }
  python::Tree tree = parseScript(source);
  python::Evaluator evaluator;
  evaluator.setGlobal(
      "print", makeObject<Method>([&](const python::Call& call) {
        std::string line;
        for (size_t index = 0; index < call.positionalCount(); ++index) {
          const Value& value = call.arguments[index].value;
          line += (index > 0 ? " " : "") +
                  (value.object() ? value.object()->asOperand() : std::nullopt).value_or(value).str();
        }
        if (progress.options.print) progress.options.print(line);
        return Value{};
      }));
  const Node* entry = findEntry(tree);
  bool isSaved = entry && entry->text == "apply_trace";
  if (isSaved || (!entry && mentions(tree.root, "floordiv"))) defineTraceNames(evaluator, progress.schedule);
  try {
    if (!entry) return runStatements(progress, evaluator, tree);
    evaluator.load(tree, progress.options.defines);
    evaluator.call(*evaluator.global(entry->text), {makeObject<ScheduleObject>(progress, isSaved)});
  } catch (const EnoughSteps&) {
    return;
  }
}

}  // namespace tirc
