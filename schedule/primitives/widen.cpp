#include "tirc/schedule/primitives/widen.h"

#include "tirc/ir/build.h"
#include "tirc/schedule/edit.h"
#include "tirc/schedule/primitives/storage.h"

namespace tirc {
namespace {

bool holdsEveryValue(DType wide, DType narrow) {
  if (wide.lanes != narrow.lanes || wide.bits <= narrow.bits) return wide == narrow;
  if (narrow.isFloat()) return wide.isFloat();
  return narrow.isInteger() && (wide.isSigned() || (wide.isUnsigned() && narrow.isUnsigned()));
}

}  // namespace

void Widen::apply(Edit& edit) const {
  DType narrow = buffer.buffer->type;
  std::optional<DType> wide = DType::parse(type);
  if (!wide || !holdsEveryValue(*wide, narrow)) {
    throw error("bad-element-type", "`{}` does not hold every {} value of `{}`", type, narrow.name(),
                buffer.buffer->name)
        .help("`unsafe_set_dtype` takes any type, and may change values");
  }
  UnsafeSetDType{block, buffer, type}.apply(edit);
  // Each load now converts back to the narrow type, which changes no value. A further conversion can skip it.
  Buffer widened = edit.pathTo(block).back().to<Block>().writes[buffer.index].buffer;
  edit.function.body = rewriteExprs(edit.function.body, [&](const Expr& node) {
    if (node.op() != Op::Cast || node[0].op() != Op::Cast || node[0].type().element() != narrow.element())
      return node;
    const auto* element = node[0][0].as<Load>();
    return element && element->buffer == widened ? cast(node.type(), node[0][0]) : node;
  });
}

}  // namespace tirc
