// Indexing a buffer, and its attributes.

#include <algorithm>

#include "tirc/ir/arith/facts.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"

namespace tirc::python {
namespace {

void checkRank(const Buffer& buffer, size_t count) {
  if (count == buffer.rank()) return;
  throw error("wrong-rank", "`{}` has {} dimension{}, but is given {} ind{}", buffer->name, buffer.rank(),
              buffer.rank() == 1 ? "" : "s", count, count == 1 ? "ex" : "ices");
}

Value listOf(const std::vector<Expr>& exprs) {
  std::vector<Value> items;
  for (const Expr& expr : exprs) items.push_back({expr});
  return makeList(std::move(items));
}

/// The vector of the indices in `range`, `step` apart.
Expr rampOver(const Range& range, int64_t step) {
  std::optional<int64_t> extent = range.extent.constant();
  if (!extent || step <= 0) {
    throw error("wrong-type", "a slice that stands for a vector needs a constant length and a positive step");
  }
  return makeRamp(range.min, constantOf(step, range.min.type()),
                  *extent / step + (*extent % step > 0 ? 1 : 0));
}

Range rangeOfIndex(const Expr& index) {
  if (!index.type().isVector()) return pointAt(index);
  if (index.op() != Op::Ramp) throw error("wrong-type", "a region cannot have the index `{}`", toText(index));
  return {index[0], index[1] * (index.type().lanes - 1) + 1};
}

Value vectorLoad(const Buffer& buffer, const Call& call) {
  auto given = call.bind("vload", {"begin", "dtype", "predicate"}, 1);
  std::vector<Expr> indices = toIndices(given[0]->value);
  if (given[1] && !given[1]->value.isNone()) {
    DType type = given[1]->value.toType();
    if (type.element() != buffer->type.element() || type.lanes % buffer->type.lanes != 0) {
      throw error("wrong-type", "`{}` holds {}, so {} cannot be loaded from it", buffer->name,
                  buffer->type.name(), type.name());
    }
    widenLastIndex(indices, type.lanes / buffer->type.lanes);
  }
  Expr mask = given[2] && !given[2]->value.isNone() ? toCondition(given[2]->value) : Expr();
  return {makeLoad(buffer, std::move(indices), mask, call.location.span)};
}

/// The offset in elements of `indices`, the buffer's own offset included.
Expr offsetOf(const Buffer& buffer, const std::vector<Expr>& indices) {
  checkRank(buffer, indices.size());
  Expr offset = intImm(0);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    offset = buffer->strides.empty() ? offset * buffer->shape[axis] + indices[axis]
                                     : offset + indices[axis] * buffer->strides[axis];
  }
  return buffer->elemOffset ? buffer->elemOffset + offset : offset;
}

Value accessPointer(const Buffer& buffer, const Call& call) {
  auto given = call.bind("access_ptr", {"access_mask", "ptr_type", "content_lanes", "offset", "extent"}, 1);
  const auto* letters = given[0]->value.as<std::string>();
  auto has = [&](char letter) { return letters->find(letter) != std::string::npos ? 1 : 0; };
  int64_t mask = letters ? has('r') + 2 * has('w') : given[0]->value.toInteger();
  int lanes = given[2] ? checkedLanes(given[2]->value.toInteger()) : 1;
  Expr offset = given[3] ? toIndex(given[3]->value) : intImm(0);
  Expr extent = intImm(1);
  for (const Expr& size : buffer->shape) extent = extent * size;
  if (!buffer->strides.empty()) extent = buffer->strides.front() * buffer->shape.front();
  extent =
      given[4] && !given[4]->value.isNone() ? toIndex(given[4]->value) : floorDiv(extent - offset, lanes);
  if (buffer->elemOffset) offset = buffer->elemOffset + offset;
  Expr annotation =
      tirc::call(Op::TypeAnnotation, lanes > 1 ? buffer->type.withLanes(lanes) : buffer->type, {});
  return {tirc::call(Op::AccessPtr, kHandle,
                     {annotation, bufferData(buffer), floorDiv(offset, lanes), extent, intImm(mask)})};
}

class RangeObject : public Object {
 public:
  explicit RangeObject(Range range) : range_(std::move(range)) {}
  std::string describe() const override { return "a range"; }
  std::vector<std::string> attributeNames() const override { return {"min", "extent"}; }
  std::optional<Value> attribute(std::string_view name) const override {
    if (name != "min" && name != "extent") return std::nullopt;
    return Value{name == "min" ? range_.min : range_.extent};
  }

 private:
  Range range_;
};

}  // namespace

int checkedLanes(int64_t lanes) {
  if (lanes < 1) throw error("wrong-type", "a vector cannot have {} lanes", lanes);
  if (lanes > kMaxLanes)
    throw error("too-large", "a vector has {} lanes, and the limit is {}", lanes, kMaxLanes);
  return static_cast<int>(lanes);
}

Expr makeRamp(const Expr& base, const Expr& stride, int64_t lanes) {
  if (base.type().isVector() || stride.type().isVector()) {
    throw error("wrong-type", "a ramp's base and stride must be scalars");
  }
  return ramp(base, stride, checkedLanes(lanes));
}

void widenLastIndex(std::vector<Expr>& indices, int lanes) {
  if (indices.empty() || indices.back().type().isVector()) return;
  indices.back() = makeRamp(indices.back(), constantOf(1, indices.back().type()), lanes);
}

Expr extentBetween(const Expr& begin, const Expr& end) {
  if (end.op() == Op::Add && equal(end[0], cast(end.type(), begin))) return end[1];
  Expr extent = end - begin;
  if (extent.constant() || begin.constant()) return extent;
  Expr simple = Facts().simplify(extent);
  return simple.constant() ? simple : extent;
}

Expr makeLoad(const Buffer& buffer, std::vector<Expr> indices, const Expr& mask, Span span) {
  checkRank(buffer, indices.size());
  for (size_t axis = 0; axis + 1 < indices.size(); ++axis) {
    if (indices[axis].type().isVector()) {
      throw error("wrong-type", "only the last index of `{}` may be a vector", buffer->name);
    }
  }
  int lanes = checkedLanes(int64_t{buffer->type.lanes} * (indices.empty() ? 1 : indices.back().type().lanes));
  Expr access = load(buffer, std::move(indices), mask ? convert({mask}, kBool.withLanes(lanes)) : mask, span);
  checkSize(access);
  return access;
}

Region toRegion(const Value& value) {
  if (const auto* region = value.object<RegionObject>()) return region->region;
  if (const auto* buffer = value.as<Buffer>()) return wholeRegion(*buffer);
  Value operand = value.operand();
  const Load* access = operand.as<Expr>() ? operand.as<Expr>()->as<Load>() : nullptr;
  if (!access) throw expected("a region of a buffer, such as `A[i, 0:4]`", value);
  Region region{access->buffer};
  region.ranges.reserve(access->buffer.rank());
  for (size_t axis = 0; axis < access->buffer.rank(); ++axis) {
    region.ranges.push_back(rangeOfIndex(access->operands[axis]));
  }
  return region;
}

std::optional<Value> RegionObject::attribute(std::string_view name) const {
  if (name == "buffer") return Value{region.buffer};
  if (name != "region") return std::nullopt;
  std::vector<Value> ranges;
  for (const Range& range : region.ranges) ranges.push_back(makeObject<RangeObject>(range));
  return makeList(std::move(ranges));
}

std::optional<Value> RegionObject::asOperand() const {
  std::vector<Expr> indices;
  for (const Range& range : region.ranges) {
    bool isLast = &range == &region.ranges.back();
    if (isLast ? range.extent.constant() < 1 || range.extent.constant() > kMaxLanes : !range.extent.is(1)) {
      return std::nullopt;
    }
    indices.push_back(rampOver(range, 1));
  }
  return Value{makeLoad(region.buffer, std::move(indices), {}, span)};
}

Value Evaluator::subscriptBuffer(const Buffer& buffer, const Node& node) {
  std::span<const Node* const> parts =
      node[1].kind == Syntax::Tuple ? node[1].children : node.children.subspan(1);
  std::vector<Expr> indices;
  indices.reserve(parts.size());
  // The extents of the slices, by axis; null for a plain index.
  std::vector<Expr> extents;
  for (const Node* part : parts) {
    if (part->kind != Syntax::Slice) {
      Value index = evaluate(part->kind == Syntax::Starred ? (*part)[0] : *part);
      try {
        if (!index.sequence()) indices.push_back(toIndex(index));
        if (index.sequence()) std::ranges::move(toIndices(index), std::back_inserter(indices));
      } catch (Error& failure) {
        blame(failure, part->span);
        throw;
      }
      continue;
    }
    if (indices.size() >= buffer.rank()) checkRank(buffer, std::max(parts.size(), indices.size() + 1));
    Value begin = part->children[0] ? evaluate((*part)[0]) : Value{int64_t{0}};
    Value end = part->children[1] ? evaluate((*part)[1]) : Value{buffer->shape[indices.size()]};
    Range range = rangeBetween(begin, end);
    if (part->children[2]) {
      indices.push_back(rampOver(range, evaluate((*part)[2]).toInteger()));
      continue;
    }
    extents.resize(indices.size());
    extents.push_back(range.extent);
    indices.push_back(range.min);
  }
  if (extents.empty()) return {makeLoad(buffer, std::move(indices), {}, node.span)};
  checkRank(buffer, indices.size());
  extents.resize(indices.size());
  Region region{buffer};
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    region.ranges.push_back(extents[axis] ? Range{indices[axis], extents[axis]}
                                          : rangeOfIndex(indices[axis]));
  }
  return makeObject<RegionObject>(std::move(region), node.span);
}

Range rangeBetween(const Value& begin, const Value& end) {
  toIndex(begin);
  toIndex(end);
  auto [first, last] = promote(begin, end, true);
  if (first.type().isVector()) throw error("wrong-type", "a range's bounds must be scalars");
  if (first.type().isBool()) return rangeBetween({toIndex(begin)}, {toIndex(end)});
  return {first, extentBetween(first, last)};
}

std::optional<Value> attributeOf(const Buffer& buffer, std::string_view name) {
  if (name == "data") return Value{bufferData(buffer)};
  if (name == "shape") return listOf(buffer->shape);
  if (name == "strides") return listOf(buffer->strides);
  if (name == "elem_offset") return Value{buffer->elemOffset ? buffer->elemOffset : intImm(0)};
  if (name == "dtype") return Value{buffer->type.name()};
  if (name == "name") return Value{buffer->name};
  auto method = [&](auto body) {
    return makeFunction(std::string(name), [buffer, body](const Call& call) { return body(buffer, call); });
  };
  if (name == "vload") return method(vectorLoad);
  if (name == "access_ptr") return method(accessPointer);
  if (name == "scope") return method([](const Buffer& self, const Call&) { return Value{self->scope}; });
  if (name == "offset_of") {
    return method([](const Buffer& self, const Call& call) {
      return listOf({offsetOf(self, toIndices(call.bind("offset_of", {"indices"}, 1)[0]->value))});
    });
  }
  if (name != "vstore") return std::nullopt;
  return method([](const Buffer& self, const Call& call) {
    auto given = call.bind("vstore", {"begin", "value", "predicate"}, 2);
    std::vector<Expr> indices = toIndices(given[0]->value);
    widenLastIndex(indices, given[1]->value.toExpr().type().lanes / self->type.lanes);
    return call.evaluator.call(
        {Symbol{"T.buffer_store"}},
        {{self}, given[1]->value, listOf(indices), given[2] ? given[2]->value : Value()});
  });
}

}  // namespace tirc::python
