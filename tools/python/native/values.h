#pragma once

// Between Python's objects and the values of tirc's own evaluator, which gives them their meaning.

#include "binding.h"
#include "tirc/ir/text/evaluator.h"

namespace tirc::binding {

/// The evaluator for one call from Python. The values that it makes must not outlive it.
class Bridge : public python::Evaluator {
 public:
  /// A Python function becomes one that can serve as an index map.
  python::Value toValue(nb::handle object);
  python::Call toCall(const nb::args& positional, const nb::kwargs& keywords);

  using Evaluator::evaluateText;
  using Evaluator::invoke;

 private:
  python::Value toIndexFunction(nb::handle function);

  int functions_ = 0;
};

/// For a name that a kernel closes over. An object that has no value fails only if the kernel uses it.
python::Value toCapturedValue(nb::handle object);
nb::object toPython(const python::Value& value);

}  // namespace tirc::binding
