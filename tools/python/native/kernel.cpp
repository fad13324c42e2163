// The callable that `tirc.compile` returns.

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "tirc/compiler/parameters.h"
#include "tirc/ir/text/printer.h"

namespace tirc::binding {
namespace {

template <class T>
using PerSlot = llvm::SmallVector<T, 8>;

PyObject* callKernel(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) noexcept;

struct CompiledKernel {
  /// First, where `bindKernel` tells Python to look for it.
  vectorcallfunc call;
  Caller caller;
  PrimFunc function;
  TargetChoice target;
};

/// One call's arguments, by slot.
class Invocation {
 public:
  explicit Invocation(Caller& caller) : caller_(caller) {
    for (size_t slot = 0; slot < caller.slots().size(); ++slot) {
      operands_.emplace_back();
      objects_.emplace_back();
    }
  }

  /// The values of the keywords follow the `count` positional arguments.
  void read(PyObject* const* arguments, size_t count, PyObject* keywords) {
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i)
      readOne(caller_.slotNamed(textOf(PyTuple_GET_ITEM(keywords, i))), arguments[count + i]);
    if (keywords == nullptr && count == caller_.parameterCount() && caller_.constants().empty()) {
      for (size_t i = 0; i < count; ++i) readOne(i, arguments[i]);
      return;
    }
    PerSlot<size_t> places(operands_.size());
    caller_.placePositional(count, operands_, places);
    for (size_t i = 0; i < count; ++i) readOne(places[i], arguments[i]);
  }

  /// Returns the outputs: one as it is, and several as a tuple.
  nb::object run() {
    const std::shared_ptr<const Caller::Plan> plan = caller_.plan(operands_);
    PerSlot<nb::handle> outputs;
    for (size_t slot = 0; slot < plan->bytes.size(); ++slot) {
      if (!caller_.slots()[slot].isWritten) continue;
      if (!objects_[slot].is_valid()) allocate(plan->forms.values[slot].blank(), slot);
      outputs.push_back(objects_[slot]);
    }
    {
      const nb::gil_scoped_release released;
      caller_.run(*plan, operands_);
    }
    if (outputs.size() <= 1) return outputs.empty() ? nb::none() : nb::borrow(outputs[0]);
    nb::object tuple = nb::steal(PyTuple_New(std::ssize(outputs)));
    if (!tuple.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < outputs.size(); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, outputs[i].inc_ref().ptr());
    return tuple;
  }

 private:
  void readOne(size_t slot, nb::handle object) {
    const Caller::Slot& known = caller_.slots()[slot];
    if (object.is_none()) return;
    if (objects_[slot].is_valid()) throw error("bad-argument", "`{}` is given twice", known.name);
    objects_[slot] = object;
    if (!known.isBuffer) return readNumber(object, known.name, operands_[slot]);
    if (nb::object owner = readArray(object, known.name, operands_[slot]); owner.is_valid())
      owners_.push_back(std::move(owner));
    if (!model_.is_valid()) model_ = object;
  }

  void allocate(const Array& array, size_t slot) {
    objects_[slot] = owners_.emplace_back(exportArray(array, model_));
    operands_[slot].data = array.data() + array.offset * array.type.bytes();
  }

  Caller& caller_;
  PerSlot<Operand> operands_;
  PerSlot<nb::handle> objects_;
  PerSlot<nb::object> owners_;
  /// The first array, whose library the new outputs belong to.
  nb::handle model_;
};

/// Python calls this directly, with no tuple of arguments and no matching of overloads.
PyObject* callKernel(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) noexcept {
  try {
    try {
      Invocation invocation(nb::inst_ptr<CompiledKernel>(self)->caller);
      invocation.read(arguments, PyVectorcall_NARGS(count), keywords);
      return invocation.run().release().ptr();
    } catch (const Error& refusal) {
      setError(kArgumentError, refusal);
    }
  } catch (nb::python_error& failure) {
    failure.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& bug) {
    PyErr_SetString(PyExc_RuntimeError, bug.what());
  }
  return nullptr;
}

PyObject* refuseNew(PyTypeObject* /*type*/, PyObject* /*positional*/, PyObject* /*keywords*/) {
  return PyErr_Format(PyExc_TypeError, "`tirc.compile` makes kernels");
}

CompiledKernel compile(const Module& module, const ProgramOptions& options, const NamedObjects& constants) {
  prepareArrays();
  const Program program = makeProgram(module, options);
  Function function = raising(kArgumentError, [&] { return program.scheduled(program.selected()); });
  std::vector<nb::object> owners;
  std::map<size_t, Array> arrays;
  raising(kArgumentError, [&] {
    for (const auto& [key, object] : constants) {
      const std::string name = textOf(key);
      Operand operand;
      owners.push_back(readArray(object, name, operand));
      arrays[constantParameters(function, {name}).front()] = operand.array(name);
    }
  });
  return raising(kCompileError, [&] {
    const nb::gil_scoped_release released;
    function.attrs.set(std::string(kScheduledAttr), {true});
    return CompiledKernel{
        callKernel, {function, options.target, arrays}, standingAlone(module, function), options.target};
  });
}

std::string describe(const CompiledKernel& self) {
  const Function& function = self.function.functions.front();
  std::vector<std::string> parameters;
  for (const auto& [param, slot] : llvm::zip(function.params, self.caller.slots())) {
    if (slot.isConstant) continue;
    parameters.push_back(fmt::format("{}: {}{}{}", slot.name, slot.isWritten ? "out " : "", slot.type.name(),
                                     slot.isBuffer ? "[" + toText(param.buffer->shape) + "]" : ""));
  }
  return fmt::format("<tirc.Kernel {}({}) for {}>", function.name, fmt::join(parameters, ", "),
                     self.target.name);
}

/// Machine code is not pickled, since the receiver may have another CPU. It compiles the function again.
nb::object reduce(const CompiledKernel& self) {
  nb::dict constants;
  raising(kArgumentError, [&] {
    for (const auto& [position, array] : self.caller.constants())
      constants[self.caller.slots()[position].name.c_str()] = exportArray(array.clone(), nb::handle());
  });
  return nb::make_tuple(nb::module_::import_("tirc._compile").attr("restore"),
                        nb::make_tuple(self.function, self.target.name, self.target.threads, constants));
}

}  // namespace

void bindKernel(nb::module_& scope) {
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                       {Py_tp_new, reinterpret_cast<void*>(refuseNew)},
                                       {0, nullptr}};
  nb::class_<CompiledKernel> type(
      scope, "Kernel", nb::type_slots(kSlots), nb::is_final(), nb::is_weak_referenceable(),
      "A compiled function. Calling it runs it in place on the arrays, and returns its outputs.");
  // Every kernel is moved into its Python object, at the same offset as in this one.
  const nb::object sample = nb::inst_alloc(type);
  auto* raw = reinterpret_cast<PyTypeObject*>(type.ptr());
  raw->tp_vectorcall_offset = nb::inst_ptr<char>(sample) - reinterpret_cast<char*>(sample.ptr());
  raw->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  type.def_prop_ro(
          "function", [](const CompiledKernel& self) { return self.function; },
          "The function as it was scheduled.")
      .def_prop_ro("target", [](const CompiledKernel& self) { return self.target.name; })
      .def_prop_ro(
          "caveats", [](const CompiledKernel& self) { return self.caller.executable().caveats(); },
          "The ways in which the code that runs differs from what `tirc build` gives.")
      .def("__repr__", describe)
      .def("__reduce__", reduce, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));
  scope.def("compile", compile, "module"_a, "options"_a, "constants"_a, nb::rv_policy::move);
}

}  // namespace tirc::binding
