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

struct CompiledKernel {
  Caller caller;
  PrimFunc function;
  TargetChoice target;
};

/// One call's arguments, by slot.
class Invocation {
 public:
  explicit Invocation(Caller& caller)
      : caller_(caller),
        operands_(caller.slots().size()),
        objects_(operands_.size()),
        owners_(operands_.size()) {}

  void read(PyObject* positional, PyObject* keywords) {
    if (keywords != nullptr) {
      for (const auto& [name, object] : nb::borrow<nb::dict>(keywords))
        readOne(caller_.slotNamed(nb::borrow<nb::str>(name).c_str()), object);
    }
    const size_t count = PyTuple_GET_SIZE(positional);
    PerSlot<size_t> places(operands_.size());
    caller_.placePositional(count, operands_, places);
    for (size_t i = 0; i < count; ++i) readOne(places[i], PyTuple_GET_ITEM(positional, i));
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
    readArray(object, known.name, operands_[slot], owners_[slot]);
    if (!model_.is_valid()) model_ = object;
  }

  void allocate(const Array& array, size_t slot) {
    objects_[slot] = owners_[slot] = exportArray(array, model_);
    operands_[slot].data = array.data() + array.offset * array.type.bytes();
  }

  Caller& caller_;
  PerSlot<Operand> operands_;
  PerSlot<nb::handle> objects_;
  PerSlot<nb::object> owners_;
  /// The first array, whose library the new outputs belong to.
  nb::handle model_;
};

/// The type's own slot, which spares a call the lookup of `__call__` and the matching of overloads.
PyObject* callKernel(PyObject* self, PyObject* positional, PyObject* keywords) noexcept {
  try {
    try {
      Invocation invocation(nb::cast<CompiledKernel&>(nb::handle(self)).caller);
      invocation.read(positional, keywords);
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

CompiledKernel* compile(const Module& module, const ProgramOptions& options, const NamedObjects& constants) {
  prepareArrays();
  const Program program = makeProgram(module, options);
  Function function = raising(kArgumentError, [&] { return program.scheduled(program.selected()); });
  std::vector<nb::object> owners;
  std::map<size_t, Array> arrays;
  raising(kArgumentError, [&] {
    for (const auto& [key, object] : constants) {
      const auto name = nb::cast<std::string>(key);
      Operand operand;
      readArray(object, name, operand, owners.emplace_back());
      arrays[constantParameters(function, {name}).front()] = operand.array(name);
    }
  });
  return raising(kCompileError, [&] {
    const nb::gil_scoped_release released;
    function.attrs.set(std::string(kScheduledAttr), {true});
    return new CompiledKernel{
        {function, options.target, arrays}, standingAlone(module, function), options.target};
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
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(callKernel)}, {0, nullptr}};
  nb::class_<CompiledKernel>(
      scope, "Kernel", nb::type_slots(kSlots), nb::is_weak_referenceable(),
      "A compiled function. Calling it runs it in place on the arrays, and returns its outputs.")
      .def_prop_ro(
          "function", [](const CompiledKernel& self) { return self.function; },
          "The function as it was scheduled.")
      .def_prop_ro("target", [](const CompiledKernel& self) { return self.target.name; })
      .def_prop_ro(
          "caveats", [](const CompiledKernel& self) { return self.caller.executable().caveats(); },
          "The ways in which the code that runs differs from what `tirc build` gives.")
      .def("__repr__", describe)
      .def("__reduce__", reduce, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));
  scope.def("compile", compile, "module"_a, "options"_a, "constants"_a, nb::rv_policy::take_ownership);
}

}  // namespace tirc::binding
