// The schedule's methods, with their signatures and help, from the primitives' own declarations.

#include <fmt/format.h>
#include <nanobind/stl/optional.h>

#include "tirc/compiler/io/files.h"
#include "tirc/schedule/registry.h"
#include "tirc/schedule/script/script.h"
#include "tirc/schedule/trace/history.h"
#include "tirc/schedule/trace/writer.h"
#include "values.h"

namespace tirc::binding {
namespace {

constexpr std::string_view kBlock = "BlockRV | str";
constexpr std::string_view kLoop = "LoopRV";
constexpr std::string_view kInteger = "typing.SupportsIndex";
constexpr std::string_view kFunction = "collections.abc.Callable[..., typing.Any] | tirc.IndexMap";

std::string sequenceOf(std::string_view item) { return fmt::format("collections.abc.Sequence[{}]", item); }

std::string annotationOf(const Field& field) {
  const auto listOf = [&](std::string_view item) {
    return (field.flags & Field::Variadic) != 0 ? std::string(item) : sequenceOf(item);
  };
  const auto either = [](std::string_view a, std::string_view b) { return fmt::format("{} | {}", a, b); };
  return std::visit<std::string>(
      Overloaded{[](BlockRef*) { return std::string(kBlock); }, [](LoopRef*) { return std::string(kLoop); },
                 [&](BlockOrLoop*) { return either(kBlock, kLoop); },
                 [&](LoopOrBlocks*) { return either(kLoop, sequenceOf(kBlock)); },
                 [&](std::vector<BlockRef>*) { return listOf(kBlock); },
                 [&](std::vector<LoopRef>*) { return listOf(kLoop); },
                 [&](std::vector<IntArg>*) { return listOf(either(kInteger, "None")); },
                 [](BufferRef*) { return "Node | str | int | tuple[str, int]"; },
                 [](AnnotationArg*) { return "object"; }, [&](IndexMap*) { return either(kFunction, "str"); },
                 [&](PadValue*) { return either(kFunction, "Node | float"); },
                 [](Side*) { return "str | int"; }, [](bool*) { return "bool"; },
                 [](int64_t*) { return std::string(kInteger); }, [](std::string*) { return "str"; },
                 [&](std::vector<int64_t>*) { return listOf(kInteger); },
                 [&](std::vector<double>*) { return listOf("float"); },
                 [](std::optional<int64_t>*) { return std::string(kInteger); },
                 [&](std::optional<std::vector<int64_t>>*) { return listOf(kInteger); }},
      field.pointer);
}

std::string signatureOf(const Primitive& primitive, std::string_view method) {
  const std::unique_ptr<Step> step = primitive.make();
  std::string parameters;
  for (const Field& field : step->fields()) {
    parameters += fmt::format(", {}{}: {}", (field.flags & Field::Variadic) != 0 ? "*" : "", field.name,
                              annotationOf(field));
    if ((field.flags & Field::Optional) != 0) parameters += " | None = " + argumentToPython(field);
  }
  constexpr std::string_view kHandles[] = {"BlockRV", "LoopRV", "ExprRV"};
  const std::string_view handle = kHandles[primitive.result.index()];
  return fmt::format("def {}(self{}) -> {}", method, parameters,
                     step->returns() == Returns::Nothing ? "None"
                     : step->returns() == Returns::One   ? std::string(handle)
                                                         : fmt::format("list[{}]", handle));
}

void bindMethod(nb::class_<ScheduleState>& type, const std::string& name, const std::string& signature,
                const std::string& help) {
  const auto call = [name](ScheduleState& self, const nb::args& positional, const nb::kwargs& keywords) {
    return raising(kScheduleError, [&] {
      Bridge bridge;
      return toPython(callScheduleMethod(self.schedule, name, bridge.toCall(positional, keywords)));
    });
  };
  type.def(name.c_str(), call, nb::sig(signature.c_str()), help.c_str());
}

void bindPrimitive(nb::class_<ScheduleState>& type, const Primitive& primitive) {
  std::string help = fmt::format("{}\n", primitive.info->summary);
  const std::unique_ptr<Step> step = primitive.make();
  for (const Field& field : step->fields()) help += fmt::format("\n{}: {}", field.name, field.help);
  // A method that TVM has renamed answers to both names.
  for (const Dialect dialect : {Dialect{19}, Dialect{}}) {
    const std::string name(methodIn(dialect, *primitive.info));
    if (!nb::hasattr(type, name.c_str())) bindMethod(type, name, signatureOf(primitive, name), help);
  }
}

/// A function that steps have changed is marked, so that compiling it does not schedule it again.
Module currentModule(const ScheduleState& self) {
  Module module{.functions = self.schedule.functions(),
                .intrinsics = self.module.intrinsics,
                .dialect = self.module.dialect,
                .className = self.module.className};
  for (size_t i = 0; i < module.functions.size(); ++i) {
    Function& function = module.functions[i];
    if (!function.body.same(self.module.functions[i].body))
      function.attrs.set(std::string(kScheduledAttr), {true});
  }
  return module;
}

std::string traceText(const ScheduleState& self, bool asPython, const std::optional<std::string>& dialect) {
  return raising(kScheduleError, [&] {
    const TraceStyle style{dialect ? parseDialect(*dialect) : self.module.dialect};
    return asPython ? traceToPython(self.schedule.trace(), style) : traceToJson(self.schedule.trace(), style);
  });
}

void applyText(ScheduleState& self, const std::string& name, const std::optional<std::string>& text) {
  raising(kScheduleError, [&] {
    applySchedule(self.schedule, text ? textSource(name, *text) : readSource(name),
                  {.print = [](const std::string& line) { nb::print(line.c_str()); }});
  });
}

}  // namespace

void bindSchedule(nb::module_& scope) {
  nb::class_<ScheduleState> type(scope, "ScheduleBase");
  type.def(nb::init<const ScheduleState&>(), "other"_a)
      .def(
          "__init__",
          [](ScheduleState* self, const Module& module) {
            new (self) ScheduleState{module, scheduleOf(module)};
          },
          "module"_a)
      .def_prop_ro("mod", currentModule, "The functions as they are now.")
      .def_prop_ro(
          "func_working_on",
          [](const ScheduleState& self) -> std::optional<std::string> {
            try {
              return self.schedule.function().name;
            } catch (const Error&) {
              return std::nullopt;
            }
          },
          "The name of the function in which blocks are looked up.")
      .def_prop_ro("_original", [](const ScheduleState& self) { return self.module; })
      .def_prop_ro("_steps", [](const ScheduleState& self) { return self.schedule.trace().size(); })
      .def("_trace_text", traceText, "as_python"_a, "dialect"_a.none())
      .def("_apply", applyText, "name"_a, "text"_a.none());
  for (const Primitive& primitive : allPrimitives()) bindPrimitive(type, primitive);
  bindMethod(type, "get", "def get(self, rand_var_or_sref: Node | str) -> typing.Any",
             "The loop, block or integer that a handle stands for now.");
  bindMethod(type, "work_on", "def work_on(self, func_name: str) -> None",
             "Choose the function in which blocks are looked up.");
  bindMethod(type, "seed", "def seed(self, seed: int) -> None", "Restart the sampling steps' choices.");
  bindMethod(type, "remove_rv", "def remove_rv(self, rand_var: Node) -> None",
             "Handles cost nothing to keep.");
  bindMethod(type, "can_decompose_padding",
             "def can_decompose_padding(self, block: BlockRV | str, loop: LoopRV) -> bool",
             "Whether `decompose_padding` would be accepted.");
  scope.def(
      "schedule",
      [](const Module& module, const ProgramOptions& options) {
        return ScheduleState{module, makeProgram(module, options).schedule()};
      },
      "module"_a, "options"_a);
}

}  // namespace tirc::binding
