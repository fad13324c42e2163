// Declarations of buffers and of the variables in their shapes.

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/reader.h"
#include "tirc/ir/text/scope.h"

namespace tirc::python {
namespace {

constexpr size_t kMaxRank = 64;

/// `T.Buffer(...)` as a type. Each parameter that has it gets a buffer of its own.
class BufferType : public Object {
 public:
  explicit BufferType(std::vector<Argument> given) {
    for (Argument& argument : given) {
      values.sequence()->items.push_back(std::exchange(argument.value, {}));
      arguments.push_back(std::move(argument));
    }
  }
  std::string describe() const override { return "a buffer type, which has no memory"; }

  std::vector<Argument> arguments;
  /// Held in a list, which frees deep nests safely.
  Value values = makeList({});
};

void forEachName(const Node& node, Callback<void(const Node&)> visit) {
  if (node.kind == Syntax::Name) visit(node);
  for (const Node* child : node.children) {
    if (child) forEachName(*child, visit);
  }
}

int smallCount(const Argument* argument) {
  if (!argument || argument->value.isNone()) return 0;
  return static_cast<int>(std::clamp<int64_t>(argument->value.toInteger(), 0, INT32_MAX));
}

}  // namespace

struct Reader::BufferFields {
  BufferNode node;
  bool hasShape = false;
  bool hasType = false;
  bool hasScope = false;
  /// The argument before the shape.
  Value leading;
  Value data;
};

Value Reader::declareVariable(std::string_view name, const Call& call) {
  // `T.var` takes a dtype, and `te.var`, which is the same symbol here, takes a name and then a dtype.
  const std::string* first = call.arguments.empty() ? nullptr : call.arguments[0].value.as<std::string>();
  bool isNamed = name == "Var" || name == "SizeVar" || (name == "var" && first && !DType::parse(*first));
  if (isNamed) {
    auto given = call.bind(fmt::format("T.{}", name), {"name", "dtype"}, 1);
    return {Expr(Var(given[0]->value.toString(), given[1] ? given[1]->value.toType() : kInt32))};
  }
  DType type = name == "var" ? call.bind("T.var", {"dtype", "name"}, 1)[0]->value.toType()
                             : DType::parse(name).value_or(kHandle);
  return {Expr(Var(nameFor(call, "v"), type.withLanes(checkedLanes(type.lanes))))};
}

/// A size in quotes declares the names in it that are new.
Expr Reader::sizeFrom(const Value& value, DType type, bool isStride) {
  const auto* text = value.as<std::string>();
  if (!text) return toIndex(value);
  if (isStride && conventions_.dialect.release < 26) return Var(*text, type);
  try {
    forEachName(parseExpression(*text, "the size"), [&](const Node& name) {
      const Value* known = scope_->find(name.text);
      if (!known && !defaultMeaning(name.text))
        scope_->set(name.text, {Expr(Var(std::string(name.text), type))});
    });
    return toIndex(evaluateText(*text, "the size"));
  } catch (Error& failure) {
    failure.diagnostic().labels.clear();
    throw;
  }
}

Reader::BufferFields Reader::readBufferFields(std::string_view name, const Call& call,
                                              std::string_view leading) {
  std::vector<std::string_view> names = {"shape",       "dtype",           "data",        "strides",
                                         "elem_offset", "scope",           "align",       "offset_factor",
                                         "buffer_type", "axis_separators", "byte_offset", "layout",
                                         "annotations"};
  if (!leading.empty()) names.insert(names.begin(), leading);
  std::vector<const Argument*> given = call.bind(fmt::format("T.{}", name), names, 1);
  BufferFields fields{
      .node = {.name = nameFor(call, "buffer"), .type = kFloat32, .span = call.location.span}};
  if (!leading.empty()) {
    fields.leading = given.front()->value;
    given.erase(given.begin());
  }
  auto has = [&](size_t slot) { return given[slot] && !given[slot]->value.isNone(); };
  auto items = [&](size_t slot) {
    const Value& value = given[slot]->value;
    if (value.sequence() && value.sequence()->items.size() > kMaxRank) {
      throw error("too-large", "a buffer may have at most {} dimensions", kMaxRank);
    }
    return value.sequence() ? value.toItems() : std::vector{value};
  };
  BufferNode& node = fields.node;
  fields.hasShape = has(0);
  fields.hasType = has(1);
  fields.hasScope = has(5);
  if (!fields.hasShape && leading.empty()) throw error("bad-argument", "`T.{}` needs a shape", name);
  for (const Value& extent : has(0) ? items(0) : std::vector<Value>())
    node.shape.push_back(sizeFrom(extent, kInt32, false));
  DType sizeType = node.shape.empty() ? kInt32 : node.shape.front().type();
  try {
    if (has(1)) node.type = given[1]->value.toType();
  } catch (Error& failure) {
    blame(failure, given[1]->span);
    throw;
  }
  if (has(2)) fields.data = given[2]->value;
  for (const Value& stride : has(3) ? items(3) : std::vector<Value>())
    node.strides.push_back(sizeFrom(stride, sizeType, true));
  if (has(4)) node.elemOffset = sizeFrom(given[4]->value, sizeType, true);
  if (has(5) && !given[5]->value.toString().empty()) node.scope = given[5]->value.toString();
  node.alignment = smallCount(given[6]);
  node.offsetFactor = smallCount(given[7]);
  if (has(8) && given[8]->value.toString() == "auto")
    throw notEvaluated("`buffer_type=\"auto\"`").help("give the strides");
  for (const Value& separator : has(9) ? items(9) : std::vector<Value>()) {
    node.axisSeparators.push_back(
        static_cast<int>(std::clamp<int64_t>(separator.toInteger(), -1, kMaxRank + 1)));
  }
  if (has(10)) node.elemOffset = floorDiv(toIndex(given[10]->value), std::max<int64_t>(node.type.bytes(), 1));
  if (has(11) && !equal(given[11]->value, Value{std::string("default")}))
    throw notEvaluated("a buffer's `layout=`");
  return fields;
}

/// `isBound` says that something gives values to the variables that first appear in the buffer.
Buffer Reader::makeBuffer(BufferFields fields, bool isBound, size_t firstPending) {
  BufferNode& node = fields.node;
  for (Expr& extent : node.shape) extent = hoisted(extent, firstPending);
  for (Expr& stride : node.strides) stride = hoisted(stride, firstPending);
  node.elemOffset = hoisted(node.elemOffset, firstPending);
  if (node.elemOffset.is(0)) {
    node.elemOffset = {};
  } else if (!node.elemOffset && node.offsetFactor != 0 && isBound) {
    node.elemOffset =
        Var(node.name + "_elem_offset", node.shape.empty() ? kInt32 : node.shape.front().type());
  }
  return Buffer(std::move(node));
}

Value Reader::bufferType(std::string_view name, const Call& call) {
  const Value* data = call.keyword("data");
  bool hasData = data ? !data->isNone() : call.positionalCount() > 2 && !call.arguments[2].value.isNone();
  return hasData && draft_ ? declBuffer(name, call) : makeObject<BufferType>(call.arguments);
}

std::optional<Buffer> Reader::parameterBuffer(const Value& annotation, const Node& parameter) {
  const auto* type = annotation.object<BufferType>();
  if (!type) return std::nullopt;
  Call call{*this, type->arguments, locate(parameter.span)};
  for (size_t index = 0; index < call.arguments.size(); ++index)
    call.arguments[index].value = type->values.sequence()->items[index];
  BufferFields fields = readBufferFields("Buffer", call);
  fields.node.name = parameter.text;
  return makeBuffer(std::move(fields), true, 0);
}

Buffer Reader::bindParameter(const Expr& handle, BufferFields fields) {
  std::vector<Param>& params = draft_->function.params;
  auto param = std::ranges::find_if(params, [&](const Param& known) { return known.var.same(handle); });
  if (param == params.end() || !handle.type().isHandle())
    throw expected("a `T.handle` parameter or a buffer's region", {handle});
  if (param->buffer) {
    throw error("declared-twice", "`{}` is already matched to the buffer `{}`", param->var.name(),
                param->buffer->name);
  }
  if (!fields.hasShape) throw error("bad-argument", "matching a parameter needs the argument `shape`");
  param->buffer = makeBuffer(std::move(fields), true, 0);
  return param->buffer;
}

Value Reader::matchBuffer(std::string_view name, const Call& call) {
  BufferFields fields = readBufferFields(name, call, "param");
  if (const auto* handle = fields.leading.as<Expr>(); handle && !handle->as<Load>()) {
    return {bindParameter(Expr(*handle), std::move(fields))};
  }
  Region source = hoisted(toRegion(fields.leading));
  if (!fields.hasShape) {
    for (const Range& range : source.ranges) fields.node.shape.push_back(range.extent);
  }
  if (!fields.hasType) fields.node.type = source.buffer->type;
  if (!fields.hasScope) fields.node.scope = source.buffer->scope;
  OpenBlock& owner = draft_->blocks.back();
  Buffer view = makeBuffer(std::move(fields), true, owner.firstPending);
  owner.block.matches.push_back({view, std::move(source)});
  return {view};
}

Value Reader::allocate(const Buffer& buffer) {
  // Neighbours share one statement, and so one level of nesting.
  std::vector<Pending>& pending = draft_->pending;
  const Allocate* last = pending.size() > draft_->firstInSuite && pending.back().isOpen
                             ? pending.back().stmt.as<Allocate>()
                             : nullptr;
  if (last) {
    Allocate joined = *last;
    joined.buffers.push_back(buffer);
    spend(static_cast<int64_t>(joined.buffers.size() / 32));
    pending.back().stmt = std::move(joined);
  } else {
    open(Allocate{.buffers = {buffer}, .span = buffer->span});
  }
  return {buffer};
}

Value Reader::allocBuffer(std::string_view name, const Call& call) {
  BufferFields fields = readBufferFields(name, call);
  if (!fields.hasScope && !name.ends_with("buffer")) fields.node.scope = name.substr(name.find('_') + 1);
  if (name == "sblock_alloc_buffer" || (name == "alloc_buffer" && conventions_.blocksOwnAllocations)) {
    OpenBlock& owner = draft_->blocks.back();
    return {owner.block.allocations.emplace_back(makeBuffer(std::move(fields), false, owner.firstPending))};
  }
  return allocate(makeBuffer(std::move(fields), false, draft_->pending.size()));
}

Value Reader::declBuffer(std::string_view name, const Call& call) {
  BufferFields fields = readBufferFields(name, call);
  Value data = fields.data;
  if (data.isNone()) return allocate(makeBuffer(std::move(fields), false, draft_->pending.size()));
  Expr pointer = data.as<Buffer>() ? bufferData(*data.as<Buffer>()) : data.toExpr();
  for (const Param& param : draft_->function.params) {
    if (param.var.same(pointer) && param.buffer) pointer = bufferData(param.buffer);
  }
  // A pointer that was bound to a name still leads to its buffer.
  pointer = hoisted(pointer, 0);
  if (!pointer.as<BufferData>()) return {bindParameter(pointer, std::move(fields))};
  const Buffer& source = pointer.as<BufferData>()->buffer;
  if (!fields.hasScope) fields.node.scope = source->scope;
  Buffer view = makeBuffer(std::move(fields), false, draft_->pending.size());
  open(DeclBuffer{.view = view, .source = source, .span = call.location.span});
  return {view};
}

/// Gives a buffer, which serves as the pointer that later releases give.
Value Reader::allocateFlat(std::string_view name, const Call& call) {
  bool isConstant = name == "allocate_const";
  auto given = isConstant
                   ? call.bind("T.allocate_const", {"data", "dtype", "extents", "annotations"}, 3)
                   : call.bind("T.allocate", {"extents", "dtype", "scope", "condition", "annotations"}, 2);
  BufferNode node{.name = nameFor(call, "buffer"),
                  .type = given[1]->value.toType(),
                  .shape = toIndices(given[isConstant ? 2 : 0]->value),
                  .span = call.location.span};
  if (!isConstant && given[2] && !given[2]->value.toString().empty()) node.scope = given[2]->value.toString();
  if (isConstant || conventions_.dialect.release > 10) {
    Expr size = intImm(1);
    for (const Expr& extent : node.shape) checkSize(size = size * extent);
    node.shape = {size};
  }
  Buffer buffer(std::move(node));
  allocate(buffer);
  std::vector<Value> elements = isConstant ? itemsOf(given[0]->value) : std::vector<Value>();
  if (isConstant && !buffer->shape[0].is(static_cast<int64_t>(elements.size()))) {
    throw error("bad-argument", "the extents do not multiply to {}, the number of values", elements.size());
  }
  for (size_t index = 0; index < elements.size(); ++index) {
    store({tirc::load(buffer, {intImm(static_cast<int64_t>(index))})}, elements[index], call.location.span);
  }
  return {buffer};
}

}  // namespace tirc::python
