#pragma once

// What the parts of the extension module share.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "tirc/compiler/pipeline.h"

namespace tirc::binding {

namespace nb = nanobind;
using namespace nb::literals;

using NamedObjects = nb::typed<nb::dict, nb::str, nb::object>;

/// The names of the exceptions in `tirc._errors`.
inline constexpr const char* kParseError = "ParseError";
inline constexpr const char* kScheduleError = "ScheduleError";
inline constexpr const char* kCompileError = "CompileError";
inline constexpr const char* kArgumentError = "ArgumentError";

/// Python's `str` of the object, in UTF-8.
std::string textOf(nb::handle object);

/// Sets Python's error indicator.
void setError(const char* exception, const Error& refusal);

/// Runs `work`, and raises a refusal as this exception.
template <class Work>
auto raising(const char* exception, Work work) {
  try {
    return work();
  } catch (const Error& refusal) {
    setError(exception, refusal);
    throw nb::python_error();
  }
}

/// A module of one function, which Python knows as a class of its own.
struct PrimFunc : Module {};
PrimFunc standingAlone(const Module& module, const Function& function);

/// A schedule, and the module that it started from.
struct ScheduleState {
  Module module;
  Schedule schedule;
};

/// Other threads run meanwhile. Notes, and what a script prints, go to `sys.stderr`.
Program makeProgram(const Module& module, ProgramOptions options);

void bindValues(nb::module_& scope);
void bindModules(nb::module_& scope);
void bindSchedule(nb::module_& scope);
void bindKernel(nb::module_& scope);
void bindLayouts(nb::module_& scope);
void bindTuning(nb::module_& scope);

}  // namespace tirc::binding
