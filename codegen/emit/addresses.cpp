// The part of ExprEmitter that turns buffers and indices into addresses.

#include <algorithm>

#include <bit>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/emit/expressions.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// The offset in elements of the dimensions from `first` on.
Expr flatten(const Buffer& buffer, const std::vector<Expr>& indices, size_t first) {
  if (indices.size() == first) return intImm(0);
  if (indices.size() == first + 1 && buffer->strides.empty()) return indices.back();
  Expr flat = intImm(0, kInt64);
  for (size_t axis = first; axis < indices.size(); ++axis) {
    const Expr index = cast(kInt64.withLanes(indices[axis].type().lanes), indices[axis]);
    flat =
        buffer->strides.empty() ? flat * buffer->shape[axis] + index : flat + index * buffer->strides[axis];
  }
  return flat;
}

Value addIndices(Value a, Value b) { return a && b ? withoutOverflow(Op::Add, a, b) : a ? a : b; }

int64_t wrappingProduct(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }

}  // namespace

ExprEmitter::Offset ExprEmitter::offsetOf(const Expr& index) {
  if (const auto constant = index.constant()) return {{}, *constant};
  const auto scaled = [&](const Expr& term, int64_t factor) {
    const Offset offset = offsetOf(term);
    const Value varying =
        offset.varying ? withoutOverflow(Op::Mul, offset.varying, builder_.index(factor)) : Value();
    return Offset{varying, wrappingProduct(offset.constant, factor)};
  };
  if (index.kind() == ExprKind::Var && isBound(Var::from(index))) {
    if (const Value wide = variables_.at(Var::from(index)).asIndex) return {wide};
  } else if (index.type() == kInt32 || index.type() == kInt64) {
    if (index.op() == Op::Add || index.op() == Op::Sub) {
      const Offset left = offsetOf(index[0]);
      const Offset right = index.op() == Op::Add ? offsetOf(index[1]) : scaled(index[1], -1);
      return {addIndices(left.varying, right.varying),
              static_cast<int64_t>(static_cast<uint64_t>(left.constant) + right.constant)};
    }
    if (index.op() == Op::Mul) {
      if (const auto factor = index[1].constant()) return scaled(index[0], *factor);
      const Value left = indexOf(index[0]);
      return {withoutOverflow(Op::Mul, left, indexOf(index[1]))};
    }
    const bool widensVariable = index.op() == Op::Cast && index[0].type() == kInt32 && index[0].as<VarNode>();
    if (widensVariable && isBound(Var::from(index[0])) && !variables_.at(Var::from(index[0])).isSum)
      return offsetOf(index[0]);
  }
  return {convert(builder_.indexType(), valueOf(index))};
}

Value ExprEmitter::indexOf(const Expr& index) {
  const Offset offset = offsetOf(index);
  const bool needsConstant = offset.constant != 0 || !offset.varying;
  return addIndices(offset.varying, needsConstant ? builder_.index(offset.constant) : Value());
}

Value ExprEmitter::emitIndex(const Expr& expr) {
  known_.clear();
  return indexOf(expr);
}

Value ExprEmitter::addressOf(Value base, const Expr& index, DType element) {
  const Offset offset = offsetOf(index);
  if (offset.varying) base = builder_.advance(base, offset.varying, element);
  return builder_.advance(base, builder_.index(offset.constant), element);
}

LaneAddresses ExprEmitter::locate(const Buffer& buffer, const std::vector<Expr>& indices, const Expr& mask) {
  const Storage& storage = storage_.at(buffer);
  const DType element = buffer->type.isBool() ? kUInt8.withLanes(buffer->type.lanes) : buffer->type;
  const Expr index = flatten(buffer, indices, storage.isChunkTable ? 1 : 0);
  const int count = index.type().lanes;
  LaneAddresses at{.type = element.withLanes(element.lanes * count), .base = storage.data};
  at.aliasClass = storage.aliasClass;
  if (mask) at.mask = stutter(valueOf(mask), at.type.lanes / mask.type().lanes);
  if (storage.isChunkTable) {
    TIRC_CHECK(indices.size() == 2);
    at.base = builder_.chunkAddress(addressOf(storage.data, indices[0], kHandle), storage.chunkAlignment,
                                    storage.tableAliasClass);
  }
  if (buffer->elemOffset) at.base = addressOf(at.base, buffer->elemOffset, element);

  const bool hasScalarStart =
      (index.op() == Op::Ramp || index.op() == Op::Broadcast) && !index[0].type().isVector();
  const Expr start = hasScalarStart ? index[0] : index;
  const Expr step = !hasScalarStart ? Expr() : index.op() == Op::Ramp ? index[1] : intImm(0);
  if (!start.type().isVector()) at.base = addressOf(at.base, start, element);
  if (count == 1 || (step && step.constant() && (step.is(1) || element.lanes == 1))) {
    at.stride = count == 1 ? 1 : *step.constant();
    if (start.constant() && !buffer->elemOffset && at.stride >= 1 && storage.isInTask == isInTask_) {
      const int64_t span = at.stride == 1
                               ? count
                               : std::bit_ceil<uint64_t>(count) * std::min(at.stride, storage.stackBytes + 1);
      at.ownsAllLanes =
          *start.constant() >= 0 && (*start.constant() + span) * element.bytes() <= storage.stackBytes;
    }
    return at;
  }
  const DType wide = builder_.indexType();
  if (step) {
    at.offsets = repeat(indexOf(step), count) * laneNumbers(builder_, wide.withLanes(count));
  } else {
    at.offsets = convert(wide, valueOf(index));
    at.mayBeClose = index.type().element() == kInt32 && !element.isVector() && !readsMemory(index);
  }
  if (element.isVector()) {
    const Value withinElement = repeat(laneNumbers(builder_, wide.withLanes(element.lanes)), at.type.lanes);
    at.offsets = stutter(at.offsets * element.lanes, element.lanes) + withinElement;
  }
  return at;
}

Value ExprEmitter::read(const Load& access) {
  const std::vector<Expr> indices = access.indices();
  if (access.buffer.rank() == 1 && indices[0].op() == Op::Broadcast && !access.mask()) {
    return repeat(valueOf(load(access.buffer, {indices[0][0]})), access.type.lanes);
  }
  const Value value = readLanes(locate(access.buffer, indices, access.mask()));
  return access.type.isBool() ? ne(value, 0) : value;
}

Value ExprEmitter::addressOf(const Expr& access) {
  const auto* element = access.as<Load>();
  TIRC_CHECK(element);
  const LaneAddresses at = locate(element->buffer, element->indices(), {});
  return at.offsets ? builder_.advance(at.base, slice(at.offsets, 0, 1), at.type.element()) : at.base;
}

void ExprEmitter::emitStore(const Store& store) {
  const Value value = emit(store.value);
  writeLanes(locate(store.buffer, store.indices, store.mask),
             value.type.isBool() ? convert(kUInt8, value) : value);
}

}  // namespace tirc
