// The extension's entry point, its errors, and the functions and modules that everything else takes.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "tirc/compiler/io/files.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/printer.h"
#include "values.h"

namespace tirc::binding {
namespace {

using OptionalText = std::optional<std::string>;

/// A name for messages with the text, or a path alone.
using Input = std::pair<std::string, OptionalText>;

Source sourceOf(const Input& input) {
  return input.second ? textSource(input.first, *input.second) : readSource(input.first);
}

Module parse(const Input& input, python::Defines defines, const NamedObjects& names) {
  return raising(kParseError, [&] {
    ParseOptions options{std::move(defines)};
    for (const auto& [name, object] : names)
      options.globals.emplace_back(nb::cast<std::string>(name), toCapturedValue(object));
    return parseModule(sourceOf(input), options);
  });
}

std::string script(Module module, const OptionalText& dialect) {
  if (dialect) module.dialect = raising(kArgumentError, [&] { return parseDialect(*dialect); });
  return printModule(module);
}

PrimFunc select(const Module& module, const std::string& name) {
  const bool isAlone = module.functions.size() == 1 && name == "main";
  return raising(kArgumentError, [&] { return standingAlone(module, module.select(isAlone ? "" : name)); });
}

Module join(const std::string& name, const std::vector<std::pair<std::string, PrimFunc>>& members) {
  Module module{.dialect = members.at(0).second.dialect, .className = name};
  for (const auto& [memberName, member] : members)
    module.functions.emplace_back(member.functions.front()).name = memberName;
  return module;
}

Module withIntrinsics(Module module,
                      const std::vector<std::tuple<std::string, PrimFunc, PrimFunc>>& registered) {
  for (const auto& [name, description, implementation] : registered) {
    if (std::ranges::count(module.intrinsics, name, &TensorIntrinsic::name) == 0)
      module.intrinsics.push_back({name, description.functions.front(), implementation.functions.front()});
  }
  return module;
}

void makeOptions(ProgramOptions* self, const OptionalText& choice, const std::vector<Input>& scripts,
                 const std::string& function, const std::string& target, int threads,
                 const std::vector<std::string>& constants, const std::string& database) {
  ProgramOptions options{
      .function = function, .target = {target, threads}, .constants = constants, .database = database};
  raising(kArgumentError, [&] {
    if (threads < 0 || threads > kMaxThreads)
      throw error("bad-argument", "`threads` must be from 1 to {}, or 0 for OpenMP's choice", kMaxThreads);
    if (target != "host") options.target.resolve();
    for (const Input& input : scripts) options.scripts.push_back(sourceOf(input));
    if (choice) options.chooseSchedule(*choice);
  });
  new (self) ProgramOptions(std::move(options));
}

nb::str decoded(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace

std::string textOf(nb::handle object) {
  const nb::str text(object);
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

void setError(const char* exception, const Error& refusal) {
  const Diagnostic& diagnostic = refusal.diagnostic();
  const nb::object raised = nb::module_::import_("tirc._errors")
                                .attr("make_error")(exception, decoded(diagnostic.render()), diagnostic.code,
                                                    decoded(diagnostic.message));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

PrimFunc standingAlone(const Module& module, const Function& function) {
  return {{.functions = {function}, .intrinsics = module.intrinsics, .dialect = module.dialect}};
}

Program makeProgram(const Module& module, ProgramOptions options) {
  options.replay.print = [](const std::string& line) {
    const nb::gil_scoped_acquire held;
    PySys_FormatStderr("%s\n", line.c_str());
  };
  return raising(kScheduleError, [&] {
    const nb::gil_scoped_release released;
    return Program(module, options);
  });
}

void bindModules(nb::module_& scope) {
  nb::class_<Module>(scope, "IRModule", "The functions of a file or of an `@I.ir_module` class.")
      .def("script", script, "dialect"_a = nb::none(), "TVMScript, as this TVM release writes it.")
      .def("show", [](const Module& self) { nb::print(printModule(self).c_str()); })
      .def("__str__", printModule)
      .def("__repr__", printModule)
      .def("__getitem__", select, "name"_a)
      .def("__len__", [](const Module& self) { return self.functions.size(); })
      .def("__iter__", [](nb::handle self) { return nb::iter(self.attr("names")); })
      .def_prop_ro("names",
                   [](const Module& self) {
                     std::vector<std::string> names;
                     for (const Function& function : self.functions) names.push_back(function.name);
                     return names;
                   })
      .def("__reduce__", [](nb::handle self) {
        return nb::make_tuple(nb::module_::import_("tirc._sources").attr("restore"),
                              nb::make_tuple(nb::str(self), nb::isinstance<PrimFunc>(self)));
      });
  nb::class_<PrimFunc, Module>(scope, "PrimFunc", "One kernel.")
      .def_prop_ro("name", [](const PrimFunc& self) { return self.functions.front().name; });
  nb::class_<ProgramOptions>(scope, "Options")
      .def("__init__", makeOptions, "choice"_a.none(), "scripts"_a, "function"_a, "target"_a, "threads"_a,
           "constants"_a, "database"_a);

  scope.def("parse", parse, "source"_a, "defines"_a, "names"_a);
  scope.def("join", join, "name"_a, "members"_a);
  scope.def("with_intrinsics", withIntrinsics, "module"_a, "intrinsics"_a);
  scope.def(
      "structural_equal",
      [](const Module& a, const Module& b) {
        return std::ranges::equal(a.functions, b.functions, [](const Function& x, const Function& y) {
          return structurallyEqual(x, y);
        });
      },
      "a"_a, "b"_a, "Whether they are the same but for the names of functions, variables and buffers.");
  scope.def("targets", targetNames, "Every name that `target` takes.");
}

}  // namespace tirc::binding

NB_MODULE(_native, scope) {  // NOLINT(performance-unnecessary-value-param)
  using namespace tirc::binding;
  // Other libraries' caches keep objects alive past the interpreter's end.
  nb::set_leak_warnings(false);
  scope.attr("version") = TIRC_VERSION;
  bindValues(scope);
  bindModules(scope);
  bindSchedule(scope);
  bindKernel(scope);
  bindLayouts(scope);
  bindTuning(scope);
}
