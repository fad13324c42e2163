#include "tirc/schedule/script/values.h"

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/ir/layout.h"
#include "tirc/schedule/arguments.h"

namespace tirc {
namespace {

using python::makeList;
using python::makeObject;
using python::Value;

// From fields to values.

Value valueOf(bool flag) { return {flag}; }
Value valueOf(int64_t number) { return {number}; }
Value valueOf(double number) { return {number}; }
Value valueOf(const std::string& text) { return {text}; }
Value valueOf(const Expr& expr) { return {expr}; }
Value valueOf(Side side) { return {std::string(nameOf(side))}; }
Value valueOf(const BlockRef& block) { return toValue(Output(block)); }
Value valueOf(const LoopRef& loop) { return toValue(Output(loop)); }
Value valueOf(const IntArg& number) { return toValue(Output(number)); }
Value valueOf(const IndexMap& map) { return makeObject<MapObject>(map); }
Value valueOf(const PadValue& padding) { return padding.function ? valueOf(*padding.function) : Value{}; }
Value valueOf(const AttrValue& annotation);

Value valueOf(const BufferRef& buffer) {
  return python::makeTuple({valueOf(buffer.side.value_or(Side::Read)), {int64_t{buffer.index}}});
}

Value valueOf(const Annotations& annotations) {
  auto dict = std::make_shared<python::Dict>();
  for (const auto& [key, entry] : annotations.entries()) {
    dict->keys.push_back({key});
    dict->values.push_back(valueOf(entry));
  }
  return {std::move(dict)};
}

Value valueOf(const AnnotationArg& annotation) {
  if (annotation.variable < 0) return valueOf(annotation.value);
  IntArg sampled(*annotation.value.integer());
  sampled.variable = annotation.variable;
  return valueOf(sampled);
}

template <class T>
Value valueOf(const std::vector<T>& items) {
  std::vector<Value> values;
  for (const T& item : items) values.push_back(valueOf(item));
  return makeList(std::move(values));
}

template <class T>
Value valueOf(const std::optional<T>& maybe) {
  return maybe ? valueOf(*maybe) : Value{};
}

template <class... Choices>
Value valueOf(const std::variant<Choices...>& choice) {
  return std::visit([](const auto& chosen) { return valueOf(chosen); }, choice);
}

Value valueOf(const AttrValue& annotation) { return valueOf(annotation.value); }

// From values to fields.

Error mismatch(const Field& field, std::string_view wanted, const Value& value) {
  return error("bad-argument", "`{}` takes {}, not {}", field.name, wanted, value.describe());
}

template <class T>
const T* handleIn(const Value& value) {
  const auto* object = value.object<HandleObject>();
  return object ? std::get_if<T>(&object->handle) : nullptr;
}

std::optional<int64_t> integerIn(const Value& value) {
  const auto* sampled = handleIn<IntArg>(value);
  return sampled ? sampled->value : value.integer();
}

/// Reads the fields that need nothing but their own value.
struct PlainReader {
  const Field& field;

  void read(const Value& value, int64_t& number) const {
    std::optional<int64_t> integer = integerIn(value);
    if (!integer) throw mismatch(field, "a constant integer", value);
    number = *integer;
  }

  void read(const Value& value, bool& flag) const {
    if (!value.integer()) throw mismatch(field, "True or False", value);
    flag = *value.integer() != 0;
  }

  void read(const Value& value, double& number) const {
    if (!value.as<double>() && !value.integer() && !value.as<Expr>()) throw mismatch(field, "numbers", value);
    number = value.toDouble();
  }

  void read(const Value& value, std::string& text) const {
    if (!value.as<std::string>()) throw mismatch(field, "a string", value);
    text = value.toString();
  }

  void read(const Value& value, Side& side) const {
    const auto* name = value.as<std::string>();
    bool isRead = name ? *name == nameOf(Side::Read) : value.integer() == 0;
    bool isWrite = name ? *name == nameOf(Side::Write) : value.integer() == 1;
    if (!isRead && !isWrite) {
      throw error("buffer-side", "a buffer's side is \"read\" or \"write\", not `{}`", value.str());
    }
    side = isRead ? Side::Read : Side::Write;
  }

  void read(const Value& value, IntArg& number) const {
    if (const auto* sampled = handleIn<IntArg>(value)) {
      number = *sampled;
    } else if (!value.isNone()) {
      read(value, number.value);
    }
  }

  void read(const Value& value, LoopRef& loop) const {
    if (!handleIn<LoopRef>(value)) {
      throw mismatch(field, "a loop", value).help("`sch.get_loops(block)` lists a block's loops");
    }
    loop = *handleIn<LoopRef>(value);
  }

  void read(const Value& value, BlockRef& block) const {
    const auto* handle = handleIn<BlockRef>(value);
    if (!handle && !value.as<std::string>()) throw mismatch(field, "a block or its name", value);
    block = handle ? *handle : BlockRef(value.toString());
  }

  void read(const Value& value, BlockOrLoop& target) const {
    if (handleIn<LoopRef>(value)) return read(value, target.emplace<LoopRef>());
    if (!handleIn<BlockRef>(value) && !value.as<std::string>())
      throw mismatch(field, "a block or a loop", value);
    read(value, target.emplace<BlockRef>());
  }

  void read(const Value& value, LoopOrBlocks& target) const {
    if (value.sequence()) return read(value, target.emplace<std::vector<BlockRef>>());
    if (!handleIn<LoopRef>(value)) throw mismatch(field, "a loop or a list of blocks", value);
    read(value, target.emplace<LoopRef>());
  }

  void read(const Value& value, BufferRef& buffer) const {
    const python::Sequence* pair = value.sequence();
    if (value.as<std::string>()) {
      buffer.name = value.toString();
    } else if (value.as<Buffer>()) {
      buffer.buffer = *value.as<Buffer>();
    } else if (pair && pair->items.size() == 2) {
      read(pair->items[0], buffer.side);
      buffer.index = position(pair->items[1]);
    } else if (integerIn(value)) {
      buffer.index = position(value);
    } else {
      throw mismatch(field, R"(a buffer, its name, ("read", index) or ("write", index))", value);
    }
  }

  void read(const Value& value, AnnotationArg& annotation) const {
    const auto* sampled = handleIn<IntArg>(value);
    annotation =
        sampled ? AnnotationArg{{*sampled->value}, sampled->variable} : AnnotationArg{value.toAttribute()};
  }

  template <class T>
  void read(const Value& value, std::optional<T>& maybe) const {
    read(value, maybe.emplace());
  }

  template <class T>
  void read(const Value& value, std::vector<T>& items) const {
    if (!value.sequence()) throw mismatch(field, "a list", value);
    items.clear();
    for (const Value& item : value.sequence()->items) read(item, items.emplace_back());
  }

  int position(const Value& value) const {
    int64_t index = 0;
    read(value, index);
    return static_cast<int>(std::clamp<int64_t>(index, INT32_MIN, INT32_MAX));
  }
};

}  // namespace

std::string HandleObject::describe() const {
  return std::visit(
      Overloaded{[](const BlockRef&) { return "a block"; }, [](const LoopRef&) { return "a loop"; },
                 [](const IntArg&) { return "a sampled integer"; }},
      handle);
}

std::optional<Value> HandleObject::asOperand() const {
  const auto* sampled = std::get_if<IntArg>(&handle);
  return sampled ? std::optional(Value{*sampled->value}) : std::nullopt;
}

bool HandleObject::equals(const Object& other) const {
  const auto* that = dynamic_cast<const HandleObject*>(&other);
  auto identity = Overloaded{[](const IntArg& number) { return static_cast<NodeId>(*number.value); },
                             [](const auto& ref) { return ref.id; }};
  return that && that->handle.index() == handle.index() &&
         std::visit(identity, handle) == std::visit(identity, that->handle);
}

std::string variableName(const Output& output) {
  int variable = std::visit([](const auto& handle) { return handle.variable; }, output);
  return variable < 0 ? "_" : fmt::format("{}{}", "blv"[output.index()], variable);
}

Value toValue(const Output& output) {
  const auto* number = std::get_if<IntArg>(&output);
  if (number && number->variable < 0) return valueOf(number->value);
  return makeObject<HandleObject>(output);
}

Value toValue(const Annotations& annotations) { return valueOf(annotations); }

Value toValue(const Field& field) {
  if (requiredSide(field)) return {int64_t{std::get<BufferRef*>(field.pointer)->index}};
  return std::visit([](const auto* pointer) { return valueOf(*pointer); }, field.pointer);
}

void FieldAssigner::assign(const Field& field, const Value& value) const {
  if (value.isNone() && (field.flags & Field::Optional)) return;
  std::visit(Overloaded{[&](IndexMap* map) { *map = toMap(field, value); },
                        [&](PadValue* padding) { *padding = toPadValue(field, value); },
                        [&](auto* pointer) { PlainReader{field}.read(value, *pointer); }},
             field.pointer);
}

/// The types of the indices that the step's map takes.
std::vector<DType> FieldAssigner::mappedTypes() const {
  const BlockRef& block = *findField<BlockRef>(fields_);
  std::vector<DType> types;
  if (const BufferRef* buffer = mappedBuffer(fields_)) {
    Buffer mapped = schedule_.get(block, *buffer);
    for (const Expr& extent : mapped->shape) types.push_back(extent.type());
  } else {
    for (const BlockIter& iter : schedule_.get(block).iters) types.push_back(iter.var.type());
  }
  return types;
}

/// A function with the wrong number of parameters is still called, so that the primitive can explain why not.
IndexMap FieldAssigner::callOnIndices(const Value& function, std::vector<DType> types) const {
  types.resize(python::parameterCount(function).value_or(types.size()), kInt32);
  return evaluator_->toIndexMap(function, types);
}

IndexMap FieldAssigner::toMap(const Field& field, const Value& value) const {
  if (const auto* built = value.object<MapObject>()) return built->map;
  bool isRanges = field.flags & Field::Ranges;
  if (value.as<std::string>() && !isRanges) return indexMapFromString(value.toString());
  if (!python::isFunction(value))
    throw mismatch(field, "a lambda or a layout such as \"NCHW->NCHW16c\"", value);
  return isRanges ? toRanges(value) : callOnIndices(value, mappedTypes());
}

IndexMap FieldAssigner::toRanges(const Value& function) const {
  const std::vector<BlockIter>& iters = schedule_.get(*findField<BlockRef>(fields_)).iters;
  IndexMap map;
  std::vector<Value> arguments;
  for (const BlockIter& iter : iters) {
    arguments.push_back({Expr(map.inputs.emplace_back(iter.var.name(), iter.var.type()))});
  }
  for (const Value& result : evaluator_->call(function, arguments).toItems()) {
    const python::Sequence* pair = result.sequence();
    if (pair && pair->items.size() != 2) {
      throw error("bad-argument", "a range is one index or a pair (begin, end), not {} values",
                  pair->items.size());
    }
    map.outputs.push_back((pair ? pair->items[0] : result).toExpr());
    map.outputs.push_back(pair ? pair->items[1].toExpr() : map.outputs.back() + 1);
  }
  return map;
}

PadValue FieldAssigner::toPadValue(const Field& field, const Value& value) const {
  if (const auto* built = value.object<MapObject>()) return {built->map};
  if (value.isSymbol("T.undef")) return {IndexMap{.outputs = {call(Op::Undef, kInt32, {})}}};
  if (python::isFunction(value)) {
    std::vector<DType> types = mappedTypes();
    DType type = types.empty() ? kInt32 : types.front();
    return {callOnIndices(value, std::vector(findField<IndexMap>(fields_)->outputs.size(), type))};
  }
  if (!value.as<double>() && !value.as<Expr>() && !integerIn(value)) {
    throw mismatch(field, "a number, T.undef() or a lambda", value);
  }
  // A Python number goes straight to the buffer's type, without being rounded to 32 bits on the way.
  DType type = schedule_.get(*findField<BlockRef>(fields_), *mappedBuffer(fields_))->type.element();
  const auto* integer = value.as<int64_t>();
  bool fits = integer && type.isInteger() && wrapToType(*integer, type) == *integer;
  Expr constant = fits                                   ? intImm(*integer, type)
                  : type.isFloat() && value.as<double>() ? floatImm(value.toDouble(), type)
                                                         : value.toExpr();
  return {IndexMap{.outputs = {constant}}};
}

}  // namespace tirc
