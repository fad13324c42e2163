#include "tirc/codegen/emit/module.h"

#include "tirc/codegen/emit/statements.h"

namespace tirc {

void defineCFunction(Builder& builder, Runtime& runtime, const Function& lowered) {
  const Signature signature = signatureOf(lowered, builder.target());
  FunctionHead head{.name = lowered.name, .result = kInt32, .linkage = Linkage::Exported};
  for (const Argument& argument : signature.arguments) {
    head.params.push_back({argument.name, argument.type(), argument.role == Argument::Role::Buffer});
  }
  runtime.defineEntry(head, [&](const Builder::Values& arguments) {
    return emitBody(builder, runtime, lowered, signature, arguments);
  });
}

void defineSlotFunction(Builder& builder, Runtime& runtime, const Function& lowered) {
  const Signature signature = signatureOf(lowered, builder.target());
  const FunctionHead head{std::string(kEntrySymbol), kInt32, {{"slots", kHandle}}, Linkage::Exported};
  runtime.defineEntry(head, [&](const Builder::Values& params) {
    Builder::Values arguments;
    for (const Argument& argument : signature.arguments) {
      const DType type = argument.type();
      Value value =
          builder.load(kHandle, builder.advance(params[0], builder.index(arguments.size()), kHandle));
      if (argument.role == Argument::Role::Size) {
        value = convert(type, builder.load(kInt64, value));
      } else if (argument.role == Argument::Role::Scalar) {
        value = type.isBool() ? ne(builder.load(kUInt8.withLanes(type.lanes), value), 0)
                              : builder.load(type, value);
      }
      arguments.push_back(value);
    }
    return emitBody(builder, runtime, lowered, signature, arguments);
  });
}

}  // namespace tirc
