#include "tirc/compiler/run/executable.h"

#include "tirc/compiler/lower/lower.h"
#include "tirc/compiler/run/arguments.h"
#include "tirc/ir/interpreter/interpreter.h"

namespace tirc {
namespace {

void invoke(const Function& function, const Kernel* kernel, const Arguments& arguments, GuardedEnd end) {
  if (kernel == nullptr) {
    interpret(function, arguments);
  } else {
    runGuarded(function, arguments, [&](const Arguments& guarded) { kernel->run(guarded); }, end);
  }
}

}  // namespace

Executable::Executable(const Function& scheduled, const TargetChoice& target,
                       const std::vector<size_t>& constants)
    : signature_(scheduled), split_(splitConstants(scheduled, constants)), packers_(split_.packings.size()) {
  if (target.interprets()) return;
  const Target resolved = target.resolve();
  const auto compile = [&](const Function& function) {
    return Kernel::compile(lowerFunction(function, resolved.machine), resolved);
  };
  kernel_ = compile(split_.kernel);
  for (size_t i = 0; i < packers_.size(); ++i) packers_[i] = compile(split_.packings[i].function);
}

Executable::Executable(const Program& program)
    : Executable(program.scheduled(program.selected()), program.options().target,
                 program.constants(program.selected())) {}

void Executable::run(const Arguments& arguments, GuardedEnd end) const {
  invoke(split_.kernel, kernel_.get(), pack(arguments, end), end);
}

Arguments Executable::pack(const Arguments& arguments, GuardedEnd end) const {
  if (packers_.empty()) return arguments;
  const SizeValues sizes = sizeValuesOf(signature_, arguments);
  Arguments packed{arguments.values, {}};
  for (size_t i = 0; i < packers_.size(); ++i) {
    const Packing& packing = split_.packings[i];
    ArgumentBinder binder(packing.function);
    binder.setSizes(sizes);
    for (size_t source = 0; source < packing.sources.size(); ++source)
      binder.setArray(source, arguments.values[packing.sources[source]]);
    const Arguments own = binder.bindBlank();
    invoke(packing.function, packers_[i].get(), own, end);
    packed.values[packing.replaced] = own.values.back();
  }
  for (const Var& size : symbolicSizes(split_.kernel)) packed.sizes.push_back(sizes.at(size));
  return packed;
}

std::vector<std::string> Executable::caveats() const {
  return kernel_ ? kernel_->caveats() : std::vector<std::string>{};
}

}  // namespace tirc
